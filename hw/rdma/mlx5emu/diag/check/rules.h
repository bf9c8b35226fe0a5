/*
 * mlx5emu: the rules that a driver can break
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_DIAG_CHECK_RULES_H
#define HW_RDMA_MLX5EMU_DIAG_CHECK_RULES_H

/*
 * A refused command's syndrome is its opcode and the rule's number, so new
 * rules go at the end.
 */
typedef enum Mlx5Rule {
    MLX5_OK,

    RULE_REGISTER_ACCESS,
    RULE_DMA_FAILED,
    RULE_NOT_IMPLEMENTED,

    RULE_COMMAND_DOORBELL,
    RULE_COMMAND_DELIVERY,
    RULE_COMMAND_OPCODE,
    RULE_COMMAND_MODIFIER,
    RULE_COMMAND_STATE,
    RULE_COMMAND_INPUT_LENGTH,
    RULE_COMMAND_OUTPUT_LENGTH,
    RULE_COMMAND_FUNCTION,
    RULE_FIELD_VALUE,
    RULE_FIELD_MASK,
    RULE_PORT_NUMBER,
    RULE_TABLE_INDEX,

    RULE_CAP_EXCEEDED,
    RULE_CAP_MISSING,

    RULE_PAGE_ADDRESS,
    RULE_PAGE_DUPLICATE,
    RULE_PAGE_SHORTAGE,
    RULE_PAGE_LEAK,

    RULE_OBJECT_UNKNOWN,
    RULE_OBJECT_IN_USE,
    RULE_OBJECT_EXISTS,
    RULE_OBJECT_LIMIT,
    RULE_OBJECT_LEAK,
    RULE_MEMORY_LIMIT,

    RULE_QUEUE_SIZE,
    RULE_QUEUE_STRIDE,
    RULE_QUEUE_PAGES,
    RULE_QUEUE_STATE,
    RULE_QUEUE_OVERRUN,
    RULE_QP_STATE,
    RULE_CQ_OVERRUN,
    RULE_EQ_OVERRUN,
    RULE_EQ_VECTOR,

    RULE_DOORBELL_UAR,
    RULE_DOORBELL_QUEUE,
    RULE_DOORBELL_OFFSET,
    RULE_DOORBELL_RECORD,

    RULE_WQE_INDEX,
    RULE_WQE_QUEUE,
    RULE_WQE_SIZE,
    RULE_WQE_OPCODE,
    RULE_WQE_SEGMENT,
    RULE_WQE_LENGTH,
    RULE_WQE_KEY,
    RULE_UMR_TARGET,
    RULE_UMR_MASK,
    RULE_KEY_TRANSLATIONS,

    RULE_FLOW_LEVEL,
    RULE_FLOW_RANGE,

    RULE_DOORBELL_REGISTER,
    RULE_DOORBELL_COPY,
    RULE_COMMAND_SLOT,
    RULE_FIELD_RESERVED,
    RULE_FIELD_IGNORED,
    RULE_QUEUE_BUFFER,
    RULE_WQE_SIGNATURE,
    RULE_WQE_VALUE,
    RULE_KEY_ENTRY,

    RULE_OBJECT_OWNER,
    RULE_USER_PRIVILEGE,
    RULE_UMEM_RANGE,
    RULE_KEY_SIGNATURE,
    RULE_TAG_LIST,
    RULE__MAX
} Mlx5Rule;

typedef struct HcaRule {
    const char *name;
    uint8_t status;             /* of a command that is refused under it */
    bool our_gap;               /* real adapters may accept what we refuse */
    bool on_data_path;          /* can be broken anew by each WQE */
} HcaRule;

extern const HcaRule mlx5_rules[RULE__MAX];

#endif
