/*
 * mlx5emu: the attributes that QPs and DCTs have in common
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/qp.h"

Mlx5Rule mlx5_check_port(Mlx5Object *obj, unsigned port)
{
    if (port < 1 || port > obj->fn->port_count) {
        return mlx5_report_on(obj, RULE_PORT_NUMBER, "there is no port %u",
                              port);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_check_path(Mlx5Object *obj, unsigned pkey_index, unsigned gid)
{
    unsigned pkeys = obj->fn->node->pkey_count;
    unsigned gids = mlx5_gid_table_size(obj->fn);

    if (pkey_index >= pkeys) {
        return mlx5_report_on(obj, RULE_TABLE_INDEX,
                              "pkey_index %u in a table of %u", pkey_index,
                              pkeys);
    }
    if (gid && gid >= gids) {
        return mlx5_report_on(obj, RULE_TABLE_INDEX,
                              "src_addr_index %u in a table of %u", gid, gids);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_check_mtu(Mlx5Object *obj, unsigned mtu)
{
    if (mtu < IB_MTU_LEN_256 || mtu > IB_MTU_LEN_4096) {
        return mlx5_report_on(obj, RULE_FIELD_VALUE, "mtu %u is not defined",
                              mtu);
    }
    return MLX5_OK;
}

Mlx5Atomics mlx5_advertised_atomics(const Mlx5Function *fn, IbService service)
{
    static const uint8_t operations[][2] = {
        { MLX5_ATOMIC_OPS_CMP_SWAP, IB_COMPARE_SWAP },
        { MLX5_ATOMIC_OPS_FETCH_ADD, IB_FETCH_ADD },
        { MLX5_ATOMIC_OPS_EXTENDED_CMP_SWAP, IB_MASKED_COMPARE_SWAP },
        { MLX5_ATOMIC_OPS_EXTENDED_FETCH_ADD, IB_MASKED_FETCH_ADD },
    };
    unsigned advertised = mlx5_cap(fn, HCA_CAP_ATOMIC)
                          ? mlx5_cap(fn, MLX5_ATOMIC_CAP(ATOMIC_OPERATIONS))
                          : 0;
    Mlx5Atomics atomics = {
        .sizes = mlx5_cap(fn, service == IB_DC
                              ? MLX5_ATOMIC_CAP(ATOMIC_SIZE_DC)
                              : MLX5_ATOMIC_CAP(ATOMIC_SIZE_QP)),
    };

    for (int i = 0; i < ARRAY_SIZE(operations); i++) {
        if (advertised & operations[i][0]) {
            atomics.operations |= BIT(operations[i][1]);
        }
    }
    return atomics;
}

/* The mode limits what a responder takes, and not what a requester sends. */
static void apply_atomics(Mlx5Function *fn, IbQpAttributes *attr, unsigned mode)
{
    Mlx5Atomics atomics = mlx5_advertised_atomics(fn, attr->service);

    attr->atomics = atomics.operations;
    attr->atomic_sizes = atomics.sizes;
    if (mode <= MLX5_ATOMIC_MODE_IB_COMP) {
        attr->atomics &= mode ? BIT(IB_COMPARE_SWAP) | BIT(IB_FETCH_ADD) : 0;
    }
    if (mode < MLX5_ATOMIC_MODE_8B) {
        attr->atomic_sizes &= IB_ATOMIC_BYTES;
    }
    attr->big_endian_memory = fn->big_endian_host;
    attr->big_endian_results =
        fn->big_endian_host ||
        !mlx5_cap(fn, MLX5_ATOMIC_CAP(ATOMIC_REQ_8B_ENDIANNESS_MODE)) ||
        !mlx5_cap(fn,
                  MLX5_ATOMIC_CAP(SUPPORTED_ATOMIC_REQ_8B_ENDIANNESS_MODE_1));
}

void mlx5_apply_capabilities(Mlx5Function *fn, IbQpAttributes *attr,
                             unsigned atomic_mode, Mlx5Odp *odp)
{
    static const Mlx5Field odp_caps[] = {
        [IB_RC] = MLX5_ODP_CAPS(RC),
        [IB_UD] = MLX5_ODP_CAPS(UD),
        [IB_XRC] = MLX5_ODP_CAPS(XRC),
        [IB_DC] = MLX5_ODP_CAPS(DC),
    };
    Mlx5Field caps = odp_caps[attr->service];

    apply_atomics(fn, attr, atomic_mode);
    stl_be_p(odp->caps, caps ? mlx5_cap(fn, caps) : 0);
}
