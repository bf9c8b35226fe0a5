# SPDX-License-Identifier: GPL-2.0-or-later
"""The mutation run's edits, on a small driver of our own and with no guest."""

import subprocess

import mutations

DRIVER = """
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <linux/types.h>

#define MLX5_WQE_CTRL_FENCE 0x80
#define NOT_A_SITE htobe32(1)

struct queue { unsigned word, head, wqe_cnt, qend, rung; } queue = {
    .head = 7, .wqe_cnt = 4, .qend = 3,
};

static void mlx5_write64(struct queue *q)
{
\tq->rung = 1;
}

static void post(struct queue *q)
{
\t/* Nor is htobe32(2) in a comment. */
\tq->word = htobe32(1 << 8 | MLX5_WQE_CTRL_FENCE);
\tq->head &= q->wqe_cnt - 1;
\tif (q->head == q->qend)
\t\tq->head = 0;
\tif (q->qend)
\t\tmlx5_write64(q);
\telse
\t\tabort();
}

int main(void) {
    post(&queue);
    printf("%08x %u %u", be32toh(queue.word), queue.head, queue.rung);
}
"""

RESULTS = {
    None: "00000180 0 1",
    "lost swap": "80010000 0 1",
    "lost store": "00000000 0 1",
    "lost flag": "00000100 0 1",
    "shift": "00000280 0 1",
    "off by one": "00000180 4 1",
    "lost wrap": "00000180 3 1",
    "lost doorbell": "00000180 0 0",
}


def test_each_switch_makes_its_own_edit_alone(tmp_path):
    sites = dict(enumerate(mutations.find_sites("driver.c", DRIVER), 1))
    assert {site.function for site in sites.values()} == {"post"}
    subprocess.run(
        ["cc", "-xc", "-", "-o", tmp_path / "driver"], text=True, check=True,
        input=mutations.with_switches(DRIVER, sites) + mutations.SWITCH % {
            "count": len(sites), **mutations.IN_LIBRARY})

    results = {}
    for number in 0, *sites:
        done = subprocess.run([tmp_path / "driver"], text=True, check=True,
                              env={"MUTANT": str(number)}, capture_output=True)
        results[sites[number].operator if number else None] = done.stdout
        assert set(map(int, mutations.REACHED.findall(done.stderr))) == (
            {number} if number else set(sites))
    assert results == RESULTS
