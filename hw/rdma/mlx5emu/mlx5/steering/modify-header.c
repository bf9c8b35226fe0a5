/*
 * mlx5emu: changing a frame's header fields and its registers
 *
 * A field of a header that the frame lacks reads as 0, and ignores writes.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "net/checksum.h"
#include "hw/rdma/mlx5emu/mlx5/steering/steering.h"

typedef enum Layer { MAC, TAG, TYPE, IPV4, IPV6, TCP, UDP, REGISTERS } Layer;

/* The low @width bits above @shift, in a word of @bytes that is @at a layer */
typedef struct Field {
    uint16_t id;
    Layer layer;
    uint8_t at;
    uint8_t bytes;
    uint8_t width;
    uint8_t shift;
    bool in_pseudo_header;
} Field;

#define HEADER(name, ...)   { MLX5_ACTION_IN_FIELD_OUT_ ## name, __VA_ARGS__ }
#define ADDRESS(name, layer, at)    HEADER(name, layer, at, 4, 32, 0, true)
#define REGISTER(id, index) \
    { MLX5_ACTION_IN_FIELD_METADATA_REG_ ## id, REGISTERS, index, 4, 32 }
#define REGISTER_C(n) \
    { MLX5_ACTION_IN_FIELD_METADATA_REG_C_0 + (n), REGISTERS, n, 4, 32 }

static const Field fields[] = {
    REGISTER_C(0), REGISTER_C(1), REGISTER_C(2), REGISTER_C(3),
    REGISTER_C(4), REGISTER_C(5), REGISTER_C(6), REGISTER_C(7),
    REGISTER(A, MLX5_REGISTER_A),
    REGISTER(B, MLX5_REGISTER_B),
    HEADER(DMAC_47_16, MAC, 0, 4, 32),
    HEADER(DMAC_15_0, MAC, 4, 2, 16),
    HEADER(SMAC_47_16, MAC, ETH_ALEN, 4, 32),
    HEADER(SMAC_15_0, MAC, ETH_ALEN + 4, 2, 16),
    HEADER(FIRST_VID, TAG, 2, 2, 12),
    HEADER(ETHERTYPE, TYPE, 0, 2, 16),
    HEADER(IP_DSCP, IPV4, 0, 2, 6, 2),
    HEADER(IP_DSCP, IPV6, 0, 2, 6, 6),
    HEADER(IP_TTL, IPV4, IPV4_TTL, 2, 8, 8),
    HEADER(IPV6_HOPLIMIT, IPV6, IPV6_NEXT_HEADER, 2, 8),
    ADDRESS(SIPV4, IPV4, IPV4_SOURCE),
    ADDRESS(DIPV4, IPV4, IPV4_SOURCE + 4),
    ADDRESS(SIPV6_127_96, IPV6, IPV6_SOURCE),
    ADDRESS(SIPV6_95_64, IPV6, IPV6_SOURCE + 4),
    ADDRESS(SIPV6_63_32, IPV6, IPV6_SOURCE + 8),
    ADDRESS(SIPV6_31_0, IPV6, IPV6_SOURCE + 12),
    ADDRESS(DIPV6_127_96, IPV6, IPV6_SOURCE + 16),
    ADDRESS(DIPV6_95_64, IPV6, IPV6_SOURCE + 20),
    ADDRESS(DIPV6_63_32, IPV6, IPV6_SOURCE + 24),
    ADDRESS(DIPV6_31_0, IPV6, IPV6_SOURCE + 28),
    HEADER(TCP_SPORT, TCP, L4_SOURCE_PORT, 2, 16),
    HEADER(TCP_DPORT, TCP, L4_DEST_PORT, 2, 16),
    HEADER(TCP_SEQ_NUM, TCP, TCP_SEQUENCE, 4, 32),
    HEADER(TCP_ACK_NUM, TCP, TCP_SEQUENCE + 4, 4, 32),
    HEADER(TCP_FLAGS, TCP, TCP_DATA_OFFSET, 2, 9),
    HEADER(UDP_SPORT, UDP, L4_SOURCE_PORT, 2, 16),
    HEADER(UDP_DPORT, UDP, L4_DEST_PORT, 2, 16),
};

/* Where a layer starts, or -1 */
static int start_of(Layer layer, const NetHeaders *h)
{
    switch (layer) {
    case TAG:
        return h->vlan_type ? ETHERNET_TYPE : -1;
    case TYPE:
        return ETHERNET_TYPE +
               (!!h->vlan_type + !!h->second_vlan_type) * NET_VLAN_BYTES;
    case IPV4:
    case IPV6:
        return h->ip_version == (layer == IPV4 ? 4 : 6) ? h->l3 : -1;
    case TCP:
    case UDP:
        return h->l4 && (h->protocol == IP_PROTO_TCP) == (layer == TCP) ? h->l4
                                                                        : -1;
    default:
        return 0;
    }
}

/* One that a frame with the headers @h has, or any if that is NULL */
static const Field *find_field(unsigned id, const NetHeaders *h)
{
    for (int i = 0; i < ARRAY_SIZE(fields); i++) {
        if (fields[i].id == id && (!h || start_of(fields[i].layer, h) >= 0)) {
            return &fields[i];
        }
    }
    return NULL;
}

static uint32_t read_word(const Field *field, NetFrame *frame,
                          const NetHeaders *h)
{
    return field->layer == REGISTERS
           ? frame->context.registers[field->at]
           : ldn_be_p(frame->data + start_of(field->layer, h) + field->at,
                      field->bytes);
}

static uint32_t read_field(const Field *field, NetFrame *frame,
                           const NetHeaders *h)
{
    return field ? extract32(read_word(field, frame, h), field->shift,
                             field->width) : 0;
}

/* RFC 1624: a checksum that was wrong stays so. */
static uint16_t adjusted(uint16_t checksum, uint32_t old, uint32_t new)
{
    return net_checksum_finish((uint16_t)~checksum + (uint16_t)~old +
                               (~old >> 16) + (uint16_t)new + (new >> 16));
}

static void adjust_l4(NetFrame *frame, const NetHeaders *h, uint32_t old,
                      uint32_t new)
{
    bool udp = h->protocol == IP_PROTO_UDP;
    uint8_t *checksum = frame->data + h->l4 +
                        (udp ? UDP_CHECKSUM : TCP_CHECKSUM);

    if (!udp || lduw_be_p(checksum)) {
        stw_be_p(checksum, adjusted(lduw_be_p(checksum), old, new) ?:
                           (udp ? UINT16_MAX : 0));
    }
}

static void write_field(const Field *field, NetFrame *frame,
                        const NetHeaders *h, uint32_t value)
{
    uint8_t *layer = frame->data + start_of(field->layer, h);
    uint32_t old = read_word(field, frame, h);
    uint32_t new = deposit32(old, field->shift, field->width, value);

    if (field->layer == REGISTERS) {
        frame->context.registers[field->at] = new;
        return;
    }
    stn_be_p(layer + field->at, field->bytes, new);
    if (field->layer == IPV4) {
        stw_be_p(layer + IPV4_CHECKSUM,
                 adjusted(lduw_be_p(layer + IPV4_CHECKSUM), old, new));
    }
    if (h->l4 && (field->in_pseudo_header || field->layer >= TCP)) {
        adjust_l4(frame, h, old, new);
    }
}

static unsigned length_of(const uint8_t *action)
{
    return mlx5_get(action, SET_ACTION_IN_LENGTH) ?: 32;
}

static bool is_copy(const uint8_t *action)
{
    return mlx5_get(action, SET_ACTION_IN_ACTION_TYPE) == MLX5_ACTION_TYPE_COPY;
}

void mlx5_rewrite_field(const uint8_t *action, NetFrame *frame,
                        const NetHeaders *h)
{
    const Field *field = find_field(mlx5_get(action, SET_ACTION_IN_FIELD), h);
    unsigned offset = mlx5_get(action, SET_ACTION_IN_OFFSET);
    uint32_t data = mlx5_get(action, SET_ACTION_IN_DATA), old;

    if (is_copy(action)) {
        data = read_field(field, frame, h) >> offset;
        field = find_field(mlx5_get(action, COPY_ACTION_IN_DST_FIELD), h);
        offset = mlx5_get(action, COPY_ACTION_IN_DST_OFFSET);
    }
    if (!field) {
        return;
    }
    old = read_field(field, frame, h);
    write_field(field, frame, h,
                mlx5_get(action, SET_ACTION_IN_ACTION_TYPE) ==
                MLX5_ACTION_TYPE_ADD
                ? old + data : deposit32(old, offset, length_of(action), data));
}

void mlx5_rewrite(const Mlx5Rewrite *rewrite, NetFrame *frame,
                  const NetHeaders *h)
{
    for (unsigned i = 0; i < rewrite->count; i++) {
        mlx5_rewrite_field(rewrite->actions[i], frame, h);
    }
}

static Mlx5Rule check_field(Mlx5Rewrite *rewrite, unsigned id, unsigned end)
{
    const Field *field = find_field(id, NULL);

    if (!field || (id == MLX5_ACTION_IN_FIELD_METADATA_REG_A &&
                   rewrite->table_type != MLX5_TABLE_NIC_TX) ||
        (id == MLX5_ACTION_IN_FIELD_METADATA_REG_B &&
         rewrite->table_type != MLX5_TABLE_NIC_RX)) {
        return mlx5_report_on(&rewrite->obj, RULE_CAP_MISSING, "table_type %u "
                              "has no field 0x%x", rewrite->table_type, id);
    }
    if (end > field->width) {
        return mlx5_report_on(&rewrite->obj, RULE_FIELD_VALUE, "field 0x%x has "
                              "%u bits, not %u", id, field->width, end);
    }
    rewrite->changes_headers |= field->layer != REGISTERS;
    return MLX5_OK;
}

static Mlx5Rule check_action(Mlx5Rewrite *rewrite, const uint8_t *action)
{
    unsigned type = mlx5_get(action, SET_ACTION_IN_ACTION_TYPE);
    unsigned id = mlx5_get(action, SET_ACTION_IN_FIELD);

    if (type == MLX5_ACTION_TYPE_ADD) {
        return check_field(rewrite, id, 0);
    }
    return mlx5_cap_forbid(&rewrite->obj, "this action_type",
                           type != MLX5_ACTION_TYPE_SET && !is_copy(action)) ?:
           check_field(rewrite, id, mlx5_get(action, SET_ACTION_IN_OFFSET) +
                                    length_of(action)) ?:
           (is_copy(action)
            ? check_field(rewrite, mlx5_get(action, COPY_ACTION_IN_DST_FIELD),
                          mlx5_get(action, COPY_ACTION_IN_DST_OFFSET) +
                          length_of(action))
            : MLX5_OK);
}

static Mlx5Rule rewrite_attach(Mlx5Object *obj)
{
    Mlx5Rewrite *rewrite = (Mlx5Rewrite *)obj;
    Mlx5Field most = mlx5_table_cap(rewrite->table_type,
                                    FT_PROP_MAX_MODIFY_HEADER_ACTIONS);
    Mlx5Rule broken = mlx5_flow_check_type(obj, rewrite->table_type) ?:
        mlx5_cap_need(obj, "changing headers in such a table", true, most) ?:
        mlx5_cap_check(obj, "num_of_actions", rewrite->count, most);

    for (unsigned i = 0; i < rewrite->count && !broken; i++) {
        broken = check_action(rewrite, rewrite->actions[i]);
    }
    return broken;
}

Mlx5Rule mlx5_alloc_modify_header_context(Mlx5Cmd *cmd)
{
    unsigned count = mlx5_get(cmd->in, ALLOC_MODIFY_IN_NUM_OF_ACTIONS);
    Mlx5Rule broken = mlx5_cmd_check_list(cmd, ALLOC_MODIFY_IN_ACTIONS, count,
                                          SET_ACTION_IN_BYTES);
    Mlx5Rewrite *rewrite;

    if (broken) {
        return broken;
    }
    rewrite = mlx5_cmd_new_object(cmd);
    rewrite->table_type = mlx5_get(cmd->in, ALLOC_MODIFY_IN_TABLE_TYPE);
    rewrite->count = count;
    memcpy(rewrite->actions, mlx5_ptr(cmd->in, ALLOC_MODIFY_IN_ACTIONS),
           MIN(count, MLX5_MAX_REWRITE_ACTIONS) * SET_ACTION_IN_BYTES);
    return mlx5_cmd_add_action_context(cmd, &rewrite->obj);
}

static const VMStateDescription vmstate_rewrite = {
    .name = "mlx5emu/modify-header",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(table_type, Mlx5Rewrite),
        VMSTATE_UINT8(count, Mlx5Rewrite),
        VMSTATE_UINT8_2DARRAY(actions, Mlx5Rewrite, MLX5_MAX_REWRITE_ACTIONS,
                              SET_ACTION_IN_BYTES),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_rewrite_class = {
    .type = MLX5_OBJ_REWRITE,
    .size = sizeof(Mlx5Rewrite),
    .vmsd = &vmstate_rewrite,
    .attach = rewrite_attach,
};
