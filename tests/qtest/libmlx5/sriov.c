/*
 * mlx5emu: virtual functions
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/pci_regs.h"
#include "qemu/units.h"
#include "queues.h"
#include "sriov.h"

#define Q35_PCIEXBAR    0x60
#define ECAM            0xb0000000
#define VF_BARS         0xc0000000
#define VF_MSIX_BARS    0xd0000000
#define FAKE_PAGES      (4ull << 40)

bool qmlx5_can_have_vfs(void)
{
    return g_str_equal(qtest_get_arch(), "x86_64");
}

/* Where the CPU has the PF's SR-IOV capability */
static uint64_t find_capability(QMlx5 *pf)
{
    uint64_t config = ECAM + (pf->pci->devfn << 12);
    unsigned at = 0x100;
    uint32_t header;

    pf->pci->bus->config_writel(pf->pci->bus, 0, Q35_PCIEXBAR, ECAM | 1);
    do {
        header = qtest_readl(pf->qts, config + at);
        if (PCI_EXT_CAP_ID(header) == PCI_EXT_CAP_ID_SRIOV) {
            return config + at;
        }
        at = PCI_EXT_CAP_NEXT(header);
    } while (at);
    g_assert_not_reached();
}

int32_t qmlx5_serve_page_request(QMlx5 *pf)
{
    const uint8_t *eqe = qmlx5_eq_expect(pf->events,
                                         MLX5_EVENT_TYPE_PAGE_REQUEST);
    uint64_t function = mlx5_get(eqe, EQE_PAGE_REQUEST_FUNCTION);
    int32_t pages = mlx5_get(eqe, EQE_PAGE_REQUEST_PAGES);
    QMlx5Cmd *cmd = qmlx5_cmd(pf, MANAGE_PAGES, { CMD_IN_FUNCTION, function },
        { CMD_IN_OP_MOD, pages > 0 ? 1 : 2 },
        { MANAGE_PAGES_IN_INPUT_NUM_ENTRIES, ABS(pages) });

    qmlx5_eq_update(pf->events, true);
    if (pages > 0) {
        qmlx5_cmd_add_pages(cmd, MANAGE_PAGES_IN_PAS,
                            FAKE_PAGES + function * GiB, pages);
    }
    qmlx5_run(cmd);
    return pages;
}

void qmlx5_enable_vfs(QMlx5 *pf, unsigned count)
{
    uint64_t cap = find_capability(pf);

    for (unsigned i = 0; i < count; i++) {
        qmlx5_do(pf, ENABLE_HCA, { CMD_IN_FUNCTION, i + 1 });
        g_assert_cmpint(qmlx5_serve_page_request(pf), >, 0);
    }
    qtest_writel(pf->qts, cap + PCI_SRIOV_BAR, VF_BARS);
    qtest_writel(pf->qts, cap + PCI_SRIOV_BAR + 8, VF_MSIX_BARS);
    qtest_writew(pf->qts, cap + PCI_SRIOV_NUM_VF, count);
    qtest_writew(pf->qts, cap + PCI_SRIOV_CTRL,
                 PCI_SRIOV_CTRL_VFE | PCI_SRIOV_CTRL_MSE);
}

const QMlx5Address *qmlx5_vf_address(QMlx5 *pf, unsigned index)
{
    QMlx5Address *address = qmlx5_host_alloc(pf, sizeof(*address));

    *address = qmlx5_local;
    address->gid[15] = address->mac[5] = 100 + index;
    return address;
}

void qmlx5_set_vport_state(QMlx5 *pf, unsigned vport, unsigned state)
{
    qmlx5_do(pf, MODIFY_VPORT_STATE, QMLX5_OTHER(vport),
             { CMD_IN_OP_MOD, MLX5_VPORT_STATE_OP_MOD_ESW_VPORT },
             { MODIFY_VPORT_STATE_IN_ADMIN_STATE, state });
}

uint32_t qmlx5_element_new(QMlx5 *pf, uint32_t parent, unsigned vport,
                           uint32_t megabits)
{
    QMlx5Cmd *cmd = qmlx5_cmd(pf, CREATE_SCHEDULING_ELEMENT,
        { MODIFY_SCHEDULING_ELEMENT_IN_SCHEDULING_HIERARCHY,
          SCHEDULING_HIERARCHY_E_SWITCH });

    qmlx5_set_fields(
        mlx5_ptr(cmd->in, MODIFY_SCHEDULING_ELEMENT_IN_SCHEDULING_CONTEXT),
        QMLX5_FIELDS({ SCHEDULING_ELEMENT_TYPE, !!vport },
                     { SCHEDULING_ELEMENT_ATTRIBUTES, vport },
                     { SCHEDULING_PARENT_ELEMENT_ID, parent },
                     { SCHEDULING_MAX_AVERAGE_BW, megabits }));
    return mlx5_get(qmlx5_run(cmd),
                    CREATE_SCHEDULING_ELEMENT_OUT_SCHEDULING_ELEMENT_ID);
}

QMlx5 *qmlx5_vf(QMlx5 *pf, unsigned index)
{
    uint64_t cap = find_capability(pf);
    QMlx5 *vf = qmlx5_hidden_function(
        pf, qtest_readw(pf->qts, cap + PCI_SRIOV_VF_OFFSET) +
            qtest_readw(pf->qts, cap + PCI_SRIOV_VF_STRIDE) * index);
    bool ethernet = qmlx5_cap(pf, HCA_CAP_PORT_TYPE, true) ==
                    MLX5_CAP_PORT_TYPE_ETH;

    vf->bar.addr = VF_BARS + index * MiB;
    vf->pci->msix_table_bar.addr = VF_MSIX_BARS + index * 64 * KiB;
    if (ethernet) {
        qmlx5_set_vport_state(pf, index + 1, MLX5_VPORT_ADMIN_STATE_UP);
    }
    qmlx5_load(vf);
    if (ethernet) {
        qmlx5_set_gid(vf, 0, qmlx5_vf_address(pf, index));
    }
    return vf;
}
