/*
 * mlx5emu: the vCPU that is accessing a register
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_CORE_VCPU_H
#define HW_RDMA_MLX5EMU_CORE_VCPU_H

#define HCA_CODE_BYTES  64

/*
 * One of the guest's instructions. Its address says little once its process or
 * module has gone, but its code can still be found in a file.
 */
typedef struct HcaSite {
    uint64_t pc;                    /* 0 if it is not known */
    uint8_t code[HCA_CODE_BYTES];   /* the aligned block that it starts in */
} HcaSite;

/* The instruction of the present access. Under KVM, this is slow. */
void hca_vcpu_site(HcaSite *site);

/* The same for the good path, where only TCG can tell */
void hca_vcpu_site_if_cheap(HcaSite *site);

/* The index of its vCPU; -1 if it is a qtest's, or a debugger's */
int hca_vcpu_index(void);

/* Stop the VM soon. With @at_access, a debugger shows the present access. */
void hca_vcpu_stop(bool at_access);

#endif
