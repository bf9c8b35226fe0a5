/*
 * mlx5emu: the rules that a driver can break
 *
 * A refused command's syndrome is its opcode and the rule's number, so new
 * rules go at the end.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

RULE(RULE_REGISTER_ACCESS, "register-access")
RULE(RULE_DMA_FAILED, "dma-failed", .on_data_path = true)
RULE(RULE_NOT_IMPLEMENTED, "not-implemented", MLX5_CMD_STAT_BAD_PARAM_ERR,
     .our_gap = true)
RULE(RULE_COMMAND_DOORBELL, "command-doorbell")
RULE(RULE_COMMAND_DELIVERY, "command-delivery")
RULE(RULE_COMMAND_OPCODE, "command-opcode", MLX5_CMD_STAT_BAD_OP_ERR,
     .our_gap = true)
RULE(RULE_COMMAND_MODIFIER, "command-modifier", MLX5_CMD_STAT_BAD_OP_ERR,
     .our_gap = true)
RULE(RULE_COMMAND_STATE, "command-state", MLX5_CMD_STAT_BAD_SYS_STATE_ERR)
RULE(RULE_COMMAND_INPUT_LENGTH, "command-input-length",
     MLX5_CMD_STAT_BAD_INP_LEN_ERR)
RULE(RULE_COMMAND_OUTPUT_LENGTH, "command-output-length",
     MLX5_CMD_STAT_BAD_OUTP_LEN_ERR)
RULE(RULE_COMMAND_FUNCTION, "command-function", MLX5_CMD_STAT_BAD_PARAM_ERR)
RULE(RULE_FIELD_VALUE, "field-value", MLX5_CMD_STAT_BAD_PARAM_ERR)
RULE(RULE_FIELD_MASK, "field-mask", MLX5_CMD_STAT_BAD_PARAM_ERR)
RULE(RULE_PORT_NUMBER, "port-number", MLX5_CMD_STAT_BAD_PARAM_ERR)
RULE(RULE_TABLE_INDEX, "table-index", MLX5_CMD_STAT_IX_ERR)
RULE(RULE_CAP_EXCEEDED, "cap-exceeded", MLX5_CMD_STAT_BAD_PARAM_ERR)
RULE(RULE_CAP_MISSING, "cap-missing", MLX5_CMD_STAT_BAD_PARAM_ERR)
RULE(RULE_PAGE_ADDRESS, "page-address", MLX5_CMD_STAT_BAD_PARAM_ERR)
RULE(RULE_PAGE_DUPLICATE, "page-duplicate", MLX5_CMD_STAT_BAD_PARAM_ERR)
RULE(RULE_PAGE_SHORTAGE, "page-shortage", MLX5_CMD_STAT_NO_RES_ERR)
RULE(RULE_PAGE_LEAK, "page-leak")
RULE(RULE_OBJECT_UNKNOWN, "object-unknown", MLX5_CMD_STAT_BAD_RES_ERR)
RULE(RULE_OBJECT_IN_USE, "object-in-use", MLX5_CMD_STAT_BAD_RES_STATE_ERR)
RULE(RULE_OBJECT_EXISTS, "object-exists", MLX5_CMD_STAT_RES_BUSY)
RULE(RULE_OBJECT_LIMIT, "object-limit", MLX5_CMD_STAT_LIM_ERR)
RULE(RULE_OBJECT_LEAK, "object-leak")
RULE(RULE_MEMORY_LIMIT, "memory-limit", MLX5_CMD_STAT_NO_RES_ERR)
RULE(RULE_QUEUE_SIZE, "queue-size", MLX5_CMD_STAT_BAD_PARAM_ERR)
RULE(RULE_QUEUE_STRIDE, "queue-stride", MLX5_CMD_STAT_BAD_PARAM_ERR)
RULE(RULE_QUEUE_PAGES, "queue-pages", MLX5_CMD_STAT_BAD_INP_LEN_ERR)
RULE(RULE_QUEUE_STATE, "queue-state", MLX5_CMD_STAT_BAD_RES_STATE_ERR)
RULE(RULE_QUEUE_OVERRUN, "queue-overrun", .on_data_path = true)
RULE(RULE_QP_STATE, "qp-state", MLX5_CMD_STAT_BAD_QP_STATE_ERR)
RULE(RULE_CQ_OVERRUN, "cq-overrun")
RULE(RULE_EQ_OVERRUN, "eq-overrun")
RULE(RULE_EQ_VECTOR, "eq-vector", MLX5_CMD_STAT_BAD_PARAM_ERR)
RULE(RULE_DOORBELL_UAR, "doorbell-uar")
RULE(RULE_DOORBELL_QUEUE, "doorbell-queue")
RULE(RULE_DOORBELL_OFFSET, "doorbell-offset", .on_data_path = true)
RULE(RULE_DOORBELL_RECORD, "doorbell-record", .on_data_path = true)
RULE(RULE_WQE_INDEX, "wqe-index", .on_data_path = true)
RULE(RULE_WQE_QUEUE, "wqe-queue", .on_data_path = true)
RULE(RULE_WQE_SIZE, "wqe-size", .on_data_path = true)
RULE(RULE_WQE_OPCODE, "wqe-opcode", .on_data_path = true)
RULE(RULE_WQE_SEGMENT, "wqe-segment", .on_data_path = true)
RULE(RULE_WQE_LENGTH, "wqe-length", .on_data_path = true)
RULE(RULE_WQE_KEY, "wqe-key", .on_data_path = true)
RULE(RULE_UMR_TARGET, "umr-target", .on_data_path = true)
RULE(RULE_UMR_MASK, "umr-mask", .on_data_path = true)
RULE(RULE_KEY_TRANSLATIONS, "key-translations", MLX5_CMD_STAT_BAD_PARAM_ERR)
RULE(RULE_FLOW_LEVEL, "flow-level", MLX5_CMD_STAT_BAD_PARAM_ERR)
RULE(RULE_FLOW_RANGE, "flow-range", MLX5_CMD_STAT_BAD_PARAM_ERR)
RULE(RULE_DOORBELL_REGISTER, "doorbell-register", .on_data_path = true)
RULE(RULE_DOORBELL_COPY, "doorbell-copy", .on_data_path = true)
RULE(RULE_COMMAND_SLOT, "command-slot")
RULE(RULE_FIELD_RESERVED, "field-reserved")
RULE(RULE_FIELD_IGNORED, "field-ignored")
RULE(RULE_QUEUE_BUFFER, "queue-buffer")
RULE(RULE_WQE_SIGNATURE, "wqe-signature", .on_data_path = true)
RULE(RULE_WQE_VALUE, "wqe-value", .on_data_path = true)
RULE(RULE_KEY_ENTRY, "key-entry", .on_data_path = true)
RULE(RULE_OBJECT_OWNER, "object-owner", MLX5_CMD_STAT_BAD_RES_ERR)
RULE(RULE_USER_PRIVILEGE, "user-privilege", MLX5_CMD_STAT_BAD_PARAM_ERR)
RULE(RULE_UMEM_RANGE, "umem-range", MLX5_CMD_STAT_BAD_PARAM_ERR)
RULE(RULE_KEY_SIGNATURE, "key-signature", MLX5_CMD_STAT_BAD_PARAM_ERR,
     .on_data_path = true)
RULE(RULE_TAG_LIST, "tag-list", MLX5_CMD_STAT_BAD_PARAM_ERR,
     .on_data_path = true)
