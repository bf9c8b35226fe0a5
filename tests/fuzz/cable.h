/*
 * mlx5emu: fuzzer: the other end of the cable
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef FUZZ_CABLE_H
#define FUZZ_CABLE_H

/* Take the place of the adapter's netdev. What it sends is thrown away. */
void cable_plug(const char *netdev);

/* The one that the next three calls are for. Any number will do. */
#define MAX_CABLES  8
void cable_choose(unsigned number);


void cable_send(const uint8_t *frame, size_t len);
void cable_set_link(bool up);

/* A stalled cable takes no frame from the adapter. */
void cable_set_stalled(bool stalled);

/* Up, flowing and empty */
void cable_reset(void);

#endif
