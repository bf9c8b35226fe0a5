/*
 * mlx5emu: an adapter: what its functions share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/adapter.h"
#include "hw/rdma/mlx5emu/mlx5/function.h"
#include "hw/rdma/mlx5emu/trace.h"

Mlx5Adapter *mlx5_adapter_ref(Mlx5Adapter *adapter)
{
    if (adapter) {
        return g_rc_box_acquire(adapter);
    }
    adapter = g_rc_box_new0(Mlx5Adapter);
    hca_engine_init(&adapter->engine);
    return adapter;
}

static void adapter_cleanup(void *opaque)
{
    Mlx5Adapter *adapter = opaque;

    hca_engine_cleanup(&adapter->engine);
    g_slist_free_full(adapter->nodes, g_free);
}

void mlx5_adapter_unref(Mlx5Adapter *adapter)
{
    g_rc_box_release_full(adapter, adapter_cleanup);
}

/* With VFs or SFs, it tells of each frame which function has sent it. */
static bool open_capture(Mlx5Node *node, Mlx5NodeConfig *config, Error **errp)
{
    if (!net_capture_open(&node->capture, config->pcap,
                          config->link->net->capture_type,
                          config->vfs || config->sfs, errp)) {
        return false;
    }
    for (int id = 0; id < MLX5_FIRST_SF + config->sfs; id++) {
        g_autofree char *name = mlx5_function_name(id);

        if (id <= config->vfs || id >= MLX5_FIRST_SF) {
            net_capture_name_source(&node->capture, id, name);
        }
    }
    net_capture_name_source(&node->capture, NET_CAPTURE_WIRE, "wire");
    return true;
}

Mlx5Node *mlx5_adapter_add_node(Mlx5Adapter *adapter, DeviceState *pf,
                                Mlx5NodeConfig *config, Error **errp)
{
    g_autofree Mlx5Node *node = g_new0(Mlx5Node, 1);

    trace_mlx5emu_adapter_add(adapter, pf->id ?: "");
    node->engine = &adapter->engine;
    if (!open_capture(node, config, errp)) {
        return NULL;
    }
    for (int i = 0; i < config->port_count; i++) {
        Mlx5Eswitch *eswitch = &node->eswitches[i];

        /* QEMU counts the users of its own addresses, NIC by NIC. */
        config->nics[i].macaddr = config->nics[0].macaddr;
        qemu_macaddr_default_if_unset(&config->nics[i].macaddr);

        ib_port_init(&eswitch->uplink, &node->ib, &mlx5_uplink_ops,
                     node->engine);
        mlx5_eswitch_set_link(eswitch, config->link);
        eswitch->uplink.net.capture = &node->capture;
        eswitch->uplink.net.signals_down = config->signal_down;
        mlx5_eswitch_init(eswitch, node->engine, &config->nics[i], pf,
                          config->faults);
    }
    adapter->nodes = g_slist_prepend(adapter->nodes, node);
    return g_steal_pointer(&node);
}

void mlx5_node_cleanup(Mlx5Node *node)
{
    for (int i = 0; i < node->ib.port_count; i++) {
        mlx5_eswitch_cleanup(&node->eswitches[i]);
    }
    net_capture_close(&node->capture);
}

const VMStateDescription vmstate_mlx5_node = {
    .name = "mlx5emu/node",
    .fields = (const VMStateField[]) {
        VMSTATE_STRUCT_VARRAY_UINT8(eswitches, Mlx5Node, ib.port_count, 0,
                                    vmstate_mlx5_eswitch, Mlx5Eswitch),
        VMSTATE_END_OF_LIST()
    },
};
