/*
 * mlx5emu: the log of what a driver did wrong
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_CORE_REPORT_H
#define HW_RDMA_MLX5EMU_CORE_REPORT_H

#include "qobject/qlist.h"
#include "hw/rdma/mlx5emu/mlx5/function.h"

/* Diagnostics for the user, not guest state: no reset or migration has them. */
typedef struct HcaReportLog {
    GPtrArray *entries;         /* oldest first */
    GHashTable *by_key;
} HcaReportLog;

void hca_report_log_init(HcaReportLog *violations);
void hca_report_log_cleanup(HcaReportLog *violations);
void hca_report_log_clear(HcaReportLog *violations);

/* Log and keep a report. A repeat is only counted, and gives false. */
bool hca_report_log_add(HcaReportLog *violations, const char *device,
                        const HcaReport *report);

QList *hca_report_log_list(const HcaReportLog *violations);

#endif
