/*
 * mlx5emu: structures as text, for traces
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "hw/rdma/mlx5emu/diag/inspect/inspect.h"
#include "hw/rdma/mlx5emu/general-objects.h"

#define LONGEST_STRING  40

#undef MLX5_FIELD
#define MLX5_FIELD(layout, name, offset, width) \
    { #layout, #name, offset, width },

static const struct Field {
    const char *layout;
    const char *name;
    unsigned offset;
    unsigned width;
} fields[] = {
#include "hw/rdma/mlx5emu/fields.c.inc"
};

typedef const char *const Alias[2];

/* The layout within LAYOUT.FIELD, unless it has the field's own name */
static Alias within[] = {
    { "*.PRIMARY_ADDRESS_PATH", "ADS" },
    { "*.CQ_CONTEXT", "CQC" },
    { "*.EQ_CONTEXT_ENTRY", "EQC" },
    { "*.MEMORY_KEY_MKEY_ENTRY", "MKC" },
    { "*.XRC_SRQ_CONTEXT_ENTRY", "XRC_SRQC" },
    { "*.DCT_CONTEXT_ENTRY", "DCTC" },
    { "*.XRQ_CONTEXT", "XRQC" },
    { "*.TAG_MATCHING_TOPOLOGY_CONTEXT", "TAG_LIST" },
    { "*_SQ_IN.CTX", "SQC" },
    { "*.SQ_CONTEXT", "SQC" },
    { "*_RQ_IN.CTX", "RQC" },
    { "*.RQ_CONTEXT", "RQC" },
    { "*_RMP_IN.CTX", "RMPC" },
    { "*.RMP_CONTEXT", "RMPC" },
    { "*_TIS_IN.CTX", "TISC" },
    { "*.TIS_CONTEXT", "TISC" },
    { "*_TIR_IN.CTX", "TIRC" },
    { "*_RATE_LIMIT_IN.CTX", "RATE" },
    { "*.RX_HASH_FIELD_SELECTOR_*", "HASH_SELECT" },
    { "MODIFY_NIC_*.FIELD_SELECT", "VPORT_SELECT" },
    { "*.RQT_CONTEXT", "RQTC" },
    { "*.ROCE_ADDRESS", "ROCE_ADDR" },
    { "*.NIC_VPORT_CONTEXT", "VPORT" },
    { "*.HCA_VPORT_CONTEXT", "HCA_VPORT" },
    { "*.VPORT_ENV", "VNIC" },
    { "*.QUERY_ADAPTER_STRUCT", "ADAPTER" },
    { "*.MATCH_*", "MATCH_PARAM" },
    { "MATCH_PARAM.*_HEADERS", "MATCH" },
    { "MATCH_PARAM.MISC_PARAMETERS", "MATCH_MISC" },
    { "MATCH_PARAM.MISC_PARAMETERS_2", "MATCH_MISC2" },
    { "FLOW_CONTEXT.PUSH_VLAN*", "VLAN" },
    { "*.PACKET_REFORMAT_CONTEXT", "REFORMAT" },
    { "*.ESW_VPORT_CONTEXT", "ESW_VPORT" },
    { "MODIFY_ESW_*.FIELD_SELECT", "ESW_SELECT" },
    { "*.SCHEDULING_CONTEXT", "SCHEDULING" },
    { "*.SCHED_CONTEXT", "SCHEDULING" },
    { "*_LAG_*.CTX", "LAGC" },
    { "QUERY_VPORT_COUNTER_OUT.*", "TRAFFIC" },
    { }
};

/* Commands that have the layout of another */
static Alias same_as[] = {
    { "*?2*_QP_IN", "MODIFY_QP_IN" },
    { "SQD_RTS_QP_IN", "MODIFY_QP_IN" },
    { "ACCESS_REG_IN", "ACCESS_REGISTER_IN" },
    { "CREATE_SRQ_IN", "CREATE_XRC_SRQ_IN" },
    { "QUERY_SRQ_OUT", "QUERY_XRC_SRQ_OUT" },
    { "ARM_RQ_IN", "ARM_XRC_SRQ_IN" },
    { "DETACH_FROM_MCG_IN", "ATTACH_TO_MCG_IN" },
    { "DELETE_VXLAN_UDP_DPORT_IN", "ADD_VXLAN_UDP_DPORT_IN" },
    { "QUERY_ROCE_ADDRESS_IN", "SET_ROCE_ADDRESS_IN" },
    { "QUERY_HCA_VPORT_CONTEXT_IN", "QUERY_HCA_VPORT_PKEY_IN" },
    { "*_SCHEDULING_ELEMENT_IN", "MODIFY_SCHEDULING_ELEMENT_IN" },
    { "DELETE_L2_TABLE_ENTRY_IN", "SET_L2_TABLE_ENTRY_IN" },
    { "ALLOC_PACKET_REFORMAT_CONTEXT_IN", "ALLOC_REFORMAT_IN" },
    { "ALLOC_MODIFY_HEADER_CONTEXT_IN", "ALLOC_MODIFY_IN" },
    { "ALLOC_*_CONTEXT_OUT", "ALLOC_ACTION_OUT" },
    { "DEALLOC_*_CONTEXT_IN", "DEALLOC_ACTION_IN" },
    { "DESTROY_FLOW_TABLE_IN", "SET_FTE_IN" },
    { "*_FLOW_TABLE_ENTRY_IN", "SET_FTE_IN" },
    { "*_GENERAL_OBJECT_IN", "GENERAL_OBJECT_IN" },
    { "*_GENERAL_OBJECT_OUT", "GENERAL_OBJECT_OUT" },
    { }
};

/* What follows GENERAL_OBJECT_IN, by obj_type */
static const char *const contexts[] = {
    [MLX5_OBJ_TYPE_SW_ICM] = "SW_ICM",
    [MLX5_OBJ_TYPE_DEK] = "DEK",
    [MLX5_OBJ_TYPE_IPSEC] = "IPSEC_OBJ",
    [MLX5_OBJ_TYPE_CRYPTO_LOGIN] = "CRYPTO_LOGIN",
    [MLX5_OBJ_TYPE_SAMPLER] = "SAMPLER_OBJ",
    [MLX5_OBJ_TYPE_SCHEDULING_ELEMENT] = "SCHED_ELEM",
};

static const char *resolve(Alias *alias, const char *name, const char *fallback)
{
    while (**alias && !g_pattern_match_simple(**alias, name)) {
        alias++;
    }
    return (*alias)[1] ?: fallback;
}

static char *value_of(const struct Field *field, const uint8_t *bytes,
                      size_t len)
{
    g_autofree char *path = g_strjoin(".", field->layout, field->name, NULL);
    size_t start = field->offset / 8, size = field->width / 8;
    GString *text = g_string_new(NULL);

    if (field->width >= 32 && strcmp(field->name, field->layout)) {
        mlx5_decode(text, resolve(within, path, field->name), bytes + start,
                    MIN(size, len - start));
    }
    if (text->len) {
        g_string_append(g_string_overwrite(text, 0, "{"), "}");
    } else if (field->width == 64 || field->offset % 32 + field->width <= 32) {
        uint64_t value = mlx5_get(bytes, field->offset << 15 | field->width);

        g_string_printf(text, value ? "0x%" PRIx64 : "", value);
    } else if (size <= LONGEST_STRING && !buffer_is_zero(bytes + start, size)) {
        qemu_hexdump_line(text, bytes + start, size, 4, 0);
        g_strdelimit(text->str, " ", ':');
    }
    return g_string_free(text, false);
}

void mlx5_decode(GString *text, const char *layout, const uint8_t *bytes,
                 size_t len)
{
    for (int i = 0; i < ARRAY_SIZE(fields); i++) {
        if (g_str_equal(fields[i].layout, layout) && fields[i].width &&
            fields[i].offset / 8 < len) {
            g_autofree char *name = g_ascii_strdown(fields[i].name, -1);
            g_autofree char *value = value_of(&fields[i], bytes, len);

            if (*value) {
                g_string_append_printf(text, " %s=%s", name, value);
            }
        }
    }
}

void mlx5_decode_command(GString *text, const char *command, const char *side,
                         const uint8_t *bytes, size_t len)
{
    g_autofree char *name = g_strjoin("_", command, side, NULL);
    const char *layout = resolve(same_as, name, name);
    unsigned type = mlx5_get(bytes, CMD_IN_OP_MOD);

    mlx5_decode(text, layout, bytes, len);
    if (g_str_equal(layout, "GENERAL_OBJECT_IN") &&
        len > GENERAL_OBJECT_IN_BYTES && type < ARRAY_SIZE(contexts) &&
        contexts[type]) {
        mlx5_decode(text, contexts[type], bytes + GENERAL_OBJECT_IN_BYTES,
                    len - GENERAL_OBJECT_IN_BYTES);
    }
}
