/*
 * mlx5emu: the firmware's life cycle
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"

#define MAX_LEAKS_NAMED 8

#define IEEE_VENDOR_ID  0x0002c9
#define BOARD_ID        "QEMU_MLX5EMU"

/* All of it but the description is derived. */
static void describe_node(Mlx5Firmware *fw)
{
    uint64_t mac = mlx5_mac_to_number(fw->mac);

    /* As on a real adapter: the MAC, with 0x0300 in the middle */
    fw->node.guid = (mac >> 24) << 40 | 0x0300ull << 24 | extract64(mac, 0, 24);
    fw->node.vendor_id = IEEE_VENDOR_ID;
    fw->node.device_id = fw->model->device_id;
    fw->node.extended_speeds = fw->model->extended_speeds;
    fw->node.pkey_count = 128 << mlx5_cap(&fw->fn, HCA_CAP_PKEY_TABLE_SIZE);
}

/* Undo INIT_HCA and all that came after it. */
static void stop(Mlx5Firmware *fw)
{
    mlx5_object_tables_close(&fw->fn);
    MLX5_FOREACH_PORT(port, fw) {
        mlx5_vport_reset(port->vport, fw->mac);
        net_port_stop(port);
    }
    fw->root_table = 0;
}

/* Undo ENABLE_HCA and all that came after it. */
static void disable(Mlx5Firmware *fw)
{
    mlx5_caps_reset(&fw->fn.caps);
    describe_node(fw);
    stop(fw);
    mlx5_pages_forget(&fw->pages);
    strpadcpy((char *)fw->node.description, IB_NODE_DESC_BYTES,
              "QEMU mlx5emu", '\0');
    fw->issi = 0;
    fw->big_endian_host = false;
    fw->state = MLX5_HCA_DISABLED;
}

void mlx5_firmware_reset(Mlx5Firmware *fw)
{
    fw->objects_lost |= fw->state == MLX5_HCA_RUNNING;
    disable(fw);
    fw->crashed = false;
    fw->nic_interface = MLX5_INITIAL_SEG_NIC_INTERFACE_DISABLED;
    fw->cmdq.address_high = fw->cmdq.address = fw->cmdq.pending = 0;
    fw->fn.pending_vectors = 0;
    fw->fn.health_syndrome = 0;
}

void mlx5_firmware_crash(Mlx5Firmware *fw, uint8_t syndrome)
{
    disable(fw);
    fw->crashed = fw->objects_lost = true;
    fw->cmdq.pending = 0;
    fw->fn.health_syndrome = syndrome;
}

void mlx5_firmware_init(Mlx5Firmware *fw)
{
    hca_task_init(&fw->cmdq.task, fw->fn.engine, mlx5_cmdq_step);
    hca_task_init(&fw->injected_task, fw->fn.engine, mlx5_injected_step);
    hca_task_schedule(&fw->injected_task);
    hca_task_init(&fw->fn.held_events_task, fw->fn.engine,
                  mlx5_held_events_step);
    QTAILQ_INIT(&fw->fn.with_held_events);
    mlx5_demux_init(&fw->demux, &fw->fn);
    mlx5_firmware_reset(fw);
}

void mlx5_firmware_cleanup(Mlx5Firmware *fw)
{
    mlx5_firmware_reset(fw);
    hca_task_cancel(&fw->cmdq.task);
    hca_task_cancel(&fw->injected_task);
    hca_task_cancel(&fw->fn.held_events_task);
    mlx5_demux_cleanup(&fw->demux);
}

Mlx5Rule mlx5_enable_hca(Mlx5Cmd *cmd)
{
    cmd->fw->state = MLX5_HCA_ENABLED;
    return MLX5_OK;
}

Mlx5Rule mlx5_disable_hca(Mlx5Cmd *cmd)
{
    if (cmd->fw->pages.count) {
        mlx5_report(&cmd->fw->fn, RULE_PAGE_LEAK,
                    "%u pages were not taken back", cmd->fw->pages.count);
    }
    disable(cmd->fw);
    return MLX5_OK;
}

Mlx5Rule mlx5_init_hca(Mlx5Cmd *cmd)
{
    uint32_t missing = mlx5_pages_missing(&cmd->fw->pages);

    if (missing) {
        return mlx5_cmd_refuse(cmd, RULE_PAGE_SHORTAGE,
                               "%u pages were asked for but not given",
                               missing);
    }
    describe_node(cmd->fw);
    mlx5_objects_open(cmd->fw);
    MLX5_FOREACH_PORT(port, cmd->fw) {
        net_port_start(port);
    }
    cmd->fw->state = MLX5_HCA_RUNNING;
    return MLX5_OK;
}

static void report_leaks(Mlx5Function *fn, Mlx5ObjectType type)
{
    Mlx5Object *obj;
    unsigned named = 0;

    MLX5_FOREACH_OBJECT(obj, fn, type) {
        if (named++ == MAX_LEAKS_NAMED) {
            mlx5_report(fn, RULE_OBJECT_LEAK, "%u more of type %s were not "
                        "destroyed", fn->objects[type].count - MAX_LEAKS_NAMED,
                        mlx5_object_type_name(type));
            return;
        }
        mlx5_report_on(obj, RULE_OBJECT_LEAK, "it was not destroyed");
    }
}

Mlx5Rule mlx5_teardown_hca(Mlx5Cmd *cmd)
{
    Mlx5Function *fn = &cmd->fw->fn;

    if (mlx5_get(cmd->in, TEARDOWN_HCA_IN_PROFILE) !=
        MLX5_TEARDOWN_HCA_IN_PROFILE_GRACEFUL_CLOSE) {
        return mlx5_cmd_refuse(cmd, RULE_CAP_MISSING,
                               "only a graceful teardown is advertised");
    }
    for (int type = 0; type < MLX5_OBJ__MAX; type++) {
        if (type != MLX5_OBJ_DC_RESPONDER) {
            report_leaks(fn, type);
        }
    }
    stop(cmd->fw);
    cmd->fw->state = MLX5_HCA_ENABLED;
    return MLX5_OK;
}

Mlx5Rule mlx5_query_issi(Mlx5Cmd *cmd)
{
    mlx5_set(cmd->out, QUERY_ISSI_OUT_CURRENT_ISSI, cmd->fw->issi);
    mlx5_set(cmd->out, QUERY_ISSI_OUT_SUPPORTED_ISSI_DW0,
             BIT(cmd->fw->model->issi));
    return MLX5_OK;
}

Mlx5Rule mlx5_set_issi(Mlx5Cmd *cmd)
{
    unsigned issi = mlx5_get(cmd->in, SET_ISSI_IN_CURRENT_ISSI);

    if (issi != cmd->fw->model->issi) {
        return mlx5_cmd_refuse(cmd, RULE_FIELD_VALUE,
                               "ISSI %u is not offered", issi);
    }
    cmd->fw->issi = issi;
    return MLX5_OK;
}

Mlx5Rule mlx5_query_adapter(Mlx5Cmd *cmd)
{
    uint8_t *block = mlx5_ptr(cmd->out, QUERY_ADAPTER_OUT_QUERY_ADAPTER_STRUCT);

    mlx5_set(block, ADAPTER_IEEE_VENDOR_ID, IEEE_VENDOR_ID);
    mlx5_set(block, ADAPTER_VSD_VENDOR_ID, MLX5_PCI_VENDOR_ID);
    memcpy(mlx5_ptr(block, ADAPTER_VSD_CONTD_PSID), BOARD_ID, sizeof(BOARD_ID));
    return MLX5_OK;
}

Mlx5Rule mlx5_query_special_contexts(Mlx5Cmd *cmd)
{
    mlx5_set(cmd->out, QUERY_SPECIAL_CONTEXTS_OUT_RESD_LKEY,
             MLX5_RESERVED_LKEY);
    if (mlx5_cap(&cmd->fw->fn, HCA_CAP_NULL_MKEY)) {
        mlx5_set(cmd->out, QUERY_SPECIAL_CONTEXTS_OUT_NULL_MKEY, MLX5_NULL_KEY);
    }
    if (mlx5_cap(&cmd->fw->fn, HCA_CAP_DUMP_FILL_MKEY)) {
        mlx5_set(cmd->out, QUERY_SPECIAL_CONTEXTS_OUT_DUMP_FILL_MKEY,
                 MLX5_DUMP_FILL_KEY);
    }
    return MLX5_OK;
}

/* Libraries ask without a capability. All zeros says that nothing is bonded. */
Mlx5Rule mlx5_query_lag(Mlx5Cmd *cmd)
{
    return MLX5_OK;
}

Mlx5Rule mlx5_nop(Mlx5Cmd *cmd)
{
    return MLX5_OK;
}

static bool state_is_known(void *opaque, int version_id)
{
    Mlx5Firmware *fw = opaque;

    return fw->state < MLX5_HCA__MAX && fw->issi <= fw->model->issi;
}

/* The objects, which follow, are checked against it. */
static bool node_is_described(void *opaque, int version_id)
{
    describe_node(opaque);
    return true;
}

static int firmware_post_load(void *opaque, int version_id)
{
    Mlx5Firmware *fw = opaque;

    hca_task_schedule(&fw->cmdq.task);
    mlx5_events_reconsider(&fw->fn);
    return 0;
}

const VMStateDescription vmstate_mlx5_firmware = {
    .name = "mlx5emu/firmware",
    .post_load = firmware_post_load,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(fn.pending_vectors, Mlx5Firmware),
        VMSTATE_UINT8(fn.health_syndrome, Mlx5Firmware),
        VMSTATE_UINT32_ARRAY(fn.prng.draws, Mlx5Firmware, HCA_PRNG__MAX),
        VMSTATE_BUFFER(mac, Mlx5Firmware),
        VMSTATE_BOOL(crashed, Mlx5Firmware),
        VMSTATE_BOOL(objects_lost, Mlx5Firmware),
        VMSTATE_UINT8(nic_interface, Mlx5Firmware),
        VMSTATE_UINT8(state, Mlx5Firmware),
        VMSTATE_UINT8(issi, Mlx5Firmware),
        VMSTATE_VALIDATE("HCA state is known", state_is_known),
        VMSTATE_BOOL(big_endian_host, Mlx5Firmware),
        VMSTATE_UINT32(cmdq.address_high, Mlx5Firmware),
        VMSTATE_UINT64(cmdq.address, Mlx5Firmware),
        VMSTATE_UINT32(cmdq.pending, Mlx5Firmware),
        VMSTATE_UINT8_2DARRAY(cmdq.entries, Mlx5Firmware, MLX5_CMD_SLOTS,
                              CMDQE_BYTES),
        VMSTATE_INT64_ARRAY(cmdq.due, Mlx5Firmware, MLX5_CMD_SLOTS),
        VMSTATE_UINT32_ARRAY(cmdq.digests, Mlx5Firmware, MLX5_CMD_SLOTS),
        VMSTATE_STRUCT(pages, Mlx5Firmware, 0, vmstate_mlx5_page_ledger,
                       Mlx5PageLedger),
        VMSTATE_STRUCT(fn, Mlx5Firmware, 0, vmstate_mlx5_caps, Mlx5Function),
        VMSTATE_VALIDATE("node is described", node_is_described),
        VMSTATE_BUFFER(node.description, Mlx5Firmware),
        VMSTATE_STRUCT_VARRAY_UINT8(vports, Mlx5Firmware, node.port_count, 0,
                                    vmstate_mlx5_vport, Mlx5Vport),
        VMSTATE_UINT32(root_table, Mlx5Firmware),
        {
            .name = "objects",
            .info = &vmstate_info_mlx5_objects,
            .flags = VMS_SINGLE,
        },
        VMSTATE_END_OF_LIST()
    },
};
