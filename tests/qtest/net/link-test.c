/*
 * mlx5emu: an Ethernet port's modes, pauses, counters and cable
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define SPEED_25G   BIT(MLX5E_25GBASE_CR)
#define SPEED_40G   BIT(MLX5E_40GBASE_CR4)
#define SPEED_100G  BIT(MLX5E_100GBASE_CR4)

#define ptys(dev, write, ...) \
    qmlx5_register(dev, PTYS, write, { PTYS_PROTO_MASK, MLX5_PTYS_EN }, \
                   ## __VA_ARGS__)

static uint32_t speed(QMlx5 *dev)
{
    return mlx5_get(ptys(dev, false), PTYS_ETH_PROTO_OPER);
}

static void assert_status(QMlx5 *dev, unsigned status)
{
    qmlx5_assert_field(qmlx5_register(dev, PDDR, false,
                                      { PDDR_PAGE_SELECT, 1 }),
                       MLX5_WITHIN(PDDR_PAGE_DATA, PDDR_TROUBLE_STATUS_OPCODE),
                       status);
}

static QMlx5Frame *control_frame(QMlx5 *dev, uint16_t opcode, uint64_t rest)
{
    static const uint8_t header[] = {
        1, 0x80, 0xc2, 0, 0, 1, 0x52, 0x54, 0, 0x12, 0x34, 0x56, 0x88, 0x08,
    };
    QMlx5Frame *frame = qmlx5_host_alloc(dev, sizeof(*frame));

    frame->len = 60;
    memcpy(frame->bytes, header, sizeof(header));
    stw_be_p(frame->bytes + 14, opcode);
    stq_be_p(frame->bytes + 16, rest);
    return frame;
}

static QMlx5Frame *advertisement(QMlx5 *dev, uint32_t modes)
{
    return control_frame(dev, 0xfffe, 0x52540001ull << 32 | modes);
}

static void expect_change(QMlx5 *dev, uint8_t subtype)
{
    qmlx5_assert_field(qmlx5_eq_expect(dev->events,
                                       MLX5_EVENT_TYPE_PORT_CHANGE),
                       EQE_SUB_TYPE, subtype);
}

static void test_negotiation(QMlx5 *dev)
{
    uint32_t all = mlx5_get(ptys(dev, false), PTYS_ETH_PROTO_CAPABILITY);

    g_assert_cmphex(speed(dev), ==, SPEED_100G);
    ptys(dev, true, { PTYS_ETH_PROTO_ADMIN, all });
    qmlx5_settle(dev);
    g_assert_null(qmlx5_wire_poll(dev));

    ptys(dev, true, { PTYS_ETH_PROTO_ADMIN, SPEED_25G | SPEED_40G });
    qmlx5_wire_expect(dev, advertisement(dev, SPEED_25G | SPEED_40G));
    g_assert_cmphex(speed(dev), ==, SPEED_40G);

    qmlx5_wire_send(dev, advertisement(dev, SPEED_100G));
    expect_change(dev, MLX5_PORT_CHANGE_SUBTYPE_DOWN);
    assert_status(dev, MLX5_LINK_STATUS_NO_COMMON_MODE);
    qmlx5_wire_expect_drop(dev, &(QMlx5Frame) { 60 }, "drop-rx-link-down");
    qmlx5_wire_send(dev, advertisement(dev, SPEED_100G | SPEED_25G));
    expect_change(dev, MLX5_PORT_CHANGE_SUBTYPE_ACTIVE);
    g_assert_cmphex(speed(dev), ==, SPEED_25G);
    qmlx5_assert_field(ptys(dev, false), PTYS_ETH_PROTO_LP_ADVERTISE,
                       SPEED_100G | SPEED_25G);

    qtest_system_reset(dev->qts);
    qmlx5_wire_expect(dev, advertisement(dev, all));
}

static void set_admin(QMlx5 *dev, unsigned status)
{
    qmlx5_register(dev, PAOS, true, { PAOS_ASE, 1 },
                   { PAOS_ADMIN_STATUS, status });
}

static void test_why_it_is_down(QMlx5 *dev)
{
    assert_status(dev, MLX5_LINK_STATUS_NO_ISSUE);
    set_admin(dev, MLX5_PORT_DOWN);
    assert_status(dev, MLX5_LINK_STATUS_CLOSED);
    qmlx5_settle(dev);
    g_assert_null(qmlx5_wire_poll(dev));

    set_admin(dev, MLX5_PORT_UP);
    qmlx5_wire_send(dev, advertisement(dev, 0));
    qmlx5_wire_expect_drop(dev, &(QMlx5Frame) { 60 }, "drop-rx-link-down");
    assert_status(dev, MLX5_LINK_STATUS_NO_PARTNER);
    ptys(dev, true, { PTYS_ETH_PROTO_ADMIN, SPEED_25G },
         { PTYS_AN_DISABLE_ADMIN, 1 });
    assert_status(dev, MLX5_LINK_STATUS_NO_PARTNER_FORCED);
    qmlx5_set_link(dev, "mlx5", false);
    assert_status(dev, MLX5_LINK_STATUS_NO_CABLE);

    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "not-implemented");
    qmlx5_register(dev, PDDR, false, { PDDR_PAGE_SELECT, 2 });
}

static void test_signal_down(void)
{
    QMlx5 *dev = qmlx5_start("signal-down=on");

    set_admin(dev, MLX5_PORT_DOWN);
    qmlx5_wire_expect(dev, advertisement(dev, 0));
    set_admin(dev, MLX5_PORT_UP);
    qmlx5_wire_expect(dev, advertisement(dev, mlx5_get(ptys(dev, false),
                                                       PTYS_ETH_PROTO_ADMIN)));
    qmlx5_stop(dev);
}

static void test_forced_speed_and_fec(QMlx5 *dev)
{
    const Mlx5Field fec = PPLM_FEC_OVERRIDE_ADMIN_25G;

    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
    ptys(dev, true, { PTYS_ETH_PROTO_ADMIN, 1 });
    ptys(dev, true, { PTYS_ETH_PROTO_ADMIN, SPEED_25G },
         { PTYS_AN_DISABLE_ADMIN, 1 });
    qmlx5_assert_field(qmlx5_register(dev, PPLM, false), PPLM_FEC_MODE_ACTIVE,
                       MLX5_FEC_RS);
    qmlx5_register(dev, PPLM, true, { fec, MLX5_FEC_FIRECODE });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
    qmlx5_register(dev, PPLM, true,
                   { PPLM_FEC_OVERRIDE_ADMIN_100G, MLX5_FEC_FIRECODE });

    qmlx5_migrate(dev);
    qmlx5_assert_field(ptys(dev, false), PTYS_AN_STATUS, MLX5_AN_LINK_UP);
    qmlx5_assert_field(qmlx5_register(dev, PPLM, false), PPLM_FEC_MODE_ACTIVE,
                       MLX5_FEC_FIRECODE);
}

#define counter(dev, group, high_word, ...) \
    ldq_be_p(mlx5_ptr(qmlx5_register(dev, PPCNT, false, \
        { PPCNT_GRP, MLX5_ ## group ## _COUNTERS_GROUP }, ## __VA_ARGS__), \
        MLX5_WITHIN(PPCNT_COUNTER_SET, high_word)))

static void test_pause(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);
    QMlx5Frame *pause = control_frame(dev, 1, 0xffffull << 48);

    /* At 1 Gb/s, the longest pause is 33 ms. */
    ptys(dev, true, { PTYS_ETH_PROTO_ADMIN, BIT(MLX5E_1000BASE_KX) });
    qmlx5_wire_wait(dev);
    qmlx5_wire_expect_drop(dev, pause, "rx-pauses");
    qmlx5_eth_post(sq, SEND, (&(QMlx5Frame) { 60 }), 0);
    qmlx5_settle(dev);
    g_assert_null(qmlx5_wire_poll(dev));
    qtest_clock_step(dev->qts, 34 * SCALE_MS);
    qmlx5_wire_wait(dev);

    qmlx5_register(dev, PFCC, true, { PFCC_PPTX_MASK_N, 1 });
    qmlx5_assert_field(qmlx5_register(dev, PFCC, false), PFCC_PPTX, 1);
    qmlx5_wire_expect_drop(dev, pause, "rx-pauses");
    qmlx5_eth_post(sq, SEND, (&(QMlx5Frame) { 60 }), 0);
    qmlx5_settle(dev);
    g_assert_cmpuint(qmlx5_port_counter(dev, "tx-frames"), ==, 2);

    qmlx5_wire_expect_drop(dev, control_frame(dev, 0x101, 0),
                           "drop-rx-control");
    g_assert_cmpuint(counter(dev, IEEE_802_3,
                             IEEE_A_MAC_CONTROL_FRAMES_RECEIVED_HIGH), ==, 3);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-value");
    qmlx5_register(dev, PFCC, true, { PFCC_PPRX, 1 }, { PFCC_PFCRX, 1 },
                   { PFCC_PRIO_MASK_RX, 1 });
}

static void test_priority_pause(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);
    QMlx5Frame *pause = control_frame(dev, 0x101, 0xffull << 48);
    QMlx5Frame plain = { 60 }, third = { 60 };

    /* Every priority, for 33 ms */
    memset(pause->bytes + 18, 0xff, 16);
    stl_be_p(third.bytes + 12, 0x81006001);
    ptys(dev, true, { PTYS_ETH_PROTO_ADMIN, BIT(MLX5E_1000BASE_KX) });
    qmlx5_wire_wait(dev);
    qmlx5_register(dev, PFCC, true, { PFCC_PFCRX, BIT(3) },
                   { PFCC_PRIO_MASK_RX, 0xff });
    qmlx5_wire_send(dev, pause);
    QMLX5_WAIT(dev, mlx5_get(mlx5_ptr(qmlx5_register(
        dev, PPCNT, false, { PPCNT_GRP, MLX5_PER_PRIORITY_COUNTERS_GROUP },
        { PPCNT_PRIO_TC, 3 }), PPCNT_COUNTER_SET) + 4, PER_PRIO_RX_PAUSE_HIGH));

    qmlx5_eth_post(sq, SEND, &plain, 0);
    qmlx5_wire_wait(dev);
    qmlx5_eth_post(sq, SEND, &third, 0);
    qmlx5_settle(dev);
    g_assert_null(qmlx5_wire_poll(dev));
    qtest_clock_step(dev->qts, 34 * SCALE_MS);
    g_assert_cmphex(qmlx5_wire_wait(dev)->bytes[14], ==, 0x60);
}

static void test_sent_control(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);

    qmlx5_eth_post(sq, SEND, control_frame(dev, 1, 0), 0);
    qmlx5_eth_post(sq, SEND, control_frame(dev, 0x101, 0), 0);
    qmlx5_eth_post(sq, SEND, (&(QMlx5Frame) { 60 }), 0);
    qmlx5_settle(dev);
    g_assert_cmpuint(counter(dev, IEEE_802_3,
        IEEE_A_MAC_CONTROL_FRAMES_TRANSMITTED_HIGH), ==, 2);
    g_assert_cmpuint(counter(dev, IEEE_802_3,
        IEEE_A_PAUSE_MAC_CTRL_FRAMES_TRANSMITTED_HIGH), ==, 1);
    g_assert_cmpuint(counter(dev, PER_PRIORITY, PER_PRIO_TX_PAUSE_HIGH), ==, 1);
}

static void test_counters(QMlx5 *dev)
{
    const Mlx5Field size_65 = RFC_2819_ETHER_STATS_PKTS64OCTETS_HIGH +
                              (64 << 15);

    qmlx5_wire_send(dev, &(QMlx5Frame) { 60, { 1 } });
    qmlx5_wire_send(dev, &(QMlx5Frame) { 61, { [12] = 0x81, 0, 0xa0 } });
    qmlx5_wire_send(dev, &(QMlx5Frame) { 123 });
    qmlx5_wire_expect_drop(dev, &(QMlx5Frame) { 1600 }, "drop-rx-too-long");

    g_assert_cmpuint(counter(dev, RFC_2819, size_65), ==, 2);
    g_assert_cmpuint(counter(dev, RFC_2819, RFC_2819_ETHER_STATS_PKTS_HIGH), ==,
                     4);
    g_assert_cmpuint(counter(dev, RFC_2863, RFC_2863_IF_IN_UCAST_PKTS_HIGH), ==,
                     2);
    g_assert_cmpuint(counter(dev, RFC_2863, RFC_2863_IF_IN_ERRORS_HIGH), ==, 1);
    g_assert_cmpuint(counter(dev, PER_PRIORITY, PER_PRIO_RX_OCTETS_HIGH,
                             { PPCNT_PRIO_TC, 5 }), ==, 65);
    qmlx5_expect_refusal(dev, IX_ERR, "table-index");
    qmlx5_register(dev, PPCNT, false, { PPCNT_PRIO_TC, 8 },
                   { PPCNT_GRP, MLX5_PER_PRIORITY_COUNTERS_GROUP });

    qmlx5_inject(dev, "{ 'type': 'port-down' }");
    expect_change(dev, MLX5_PORT_CHANGE_SUBTYPE_DOWN);
    g_assert_cmpuint(counter(dev, PHYSICAL_LAYER,
                             PHYS_LAYER_LINK_DOWN_EVENTS) >> 32, ==, 1);
}

#define eeprom(dev, start, ...) \
    qmlx5_register(dev, MCIA, false, { MCIA_MODULE, 0 }, { MCIA_SIZE, 32 }, \
                   { MCIA_I2C_DEVICE_ADDRESS, 0x50 }, \
                   { MCIA_DEVICE_ADDRESS, start }, ## __VA_ARGS__)

static void test_cable(QMlx5 *dev)
{
    uint8_t page[64], sum = 0;

    qmlx5_assert_field(qmlx5_register(dev, PMLP, false), PMLP_WIDTH, 4);
    memcpy(page, mlx5_ptr(eeprom(dev, 128), MCIA_DWORDS), 32);
    memcpy(page + 32, mlx5_ptr(eeprom(dev, 160), MCIA_DWORDS), 32);
    g_assert_cmpmem(page + 20, 5, "QEMU ", 5);
    for (int i = 0; i < 63; i++) {
        sum += page[i];
    }
    g_assert_cmphex(sum, ==, page[63]);

    qmlx5_assert_field(eeprom(dev, 225), MCIA_STATUS,
                       MLX5_MCIA_STATUS_I2C_ERROR);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-value");
    eeprom(dev, 0, { MCIA_SIZE, 49 });
}

static bool is_listed(const uint8_t *reg, unsigned id)
{
    return mlx5_ptr(reg, PCAM_PORT_ACCESS_REG_CAP_MASK)[15 - id % 128 / 8] &
           BIT(id % 8);
}

static void test_firmware_version(QMlx5 *dev)
{
    const uint8_t *mcam = qmlx5_register(dev, MCAM, false);

    g_assert_true(is_listed(mcam, MLX5_REG_MCQI));
    g_assert_false(is_listed(mcam, MLX5_REG_MCQS - 1));
    g_assert_true(is_listed(qmlx5_register(dev, PCAM, false), MLX5_REG_PPLM));
    qmlx5_assert_field(qmlx5_register(dev, MCQS, false), MCQS_IDENTIFIER,
                       MLX5_MCQS_IDENTIFIER_BOOT_IMG);
    qmlx5_assert_field(qmlx5_register(dev, MCQI, false, { MCQI_INFO_TYPE, 1 }),
                       MLX5_WITHIN(MCQI_DATA, MCQI_VERSION_VERSION),
                       16 << 24 | 35 << 16);
    qmlx5_expect_refusal(dev, IX_ERR, "table-index");
    qmlx5_register(dev, MCQS, false, { MCQS_COMPONENT_INDEX, 1 });
}

static void test_new_cable(QMlx5 *dev)
{
    uint32_t all = mlx5_get(ptys(dev, false), PTYS_ETH_PROTO_CAPABILITY);
    QMlx5Frame *question = advertisement(dev, all);
    QMlx5Frame *from_afar = advertisement(dev, 0);

    memset(from_afar->bytes, 0xff, 6);
    qmlx5_wire_expect_drop(dev, from_afar, "drop-rx-control");
    g_assert_cmphex(speed(dev), ==, SPEED_100G);

    question->bytes[24] = 1;
    qmlx5_wire_send(dev, question);
    qmlx5_wire_expect(dev, advertisement(dev, all));
    qmlx5_set_link(dev, "mlx5", false);
    qmlx5_set_link(dev, "mlx5", true);
    qmlx5_wire_expect(dev, question);
}

static void set_rate(QMlx5 *dev, uint32_t kbps)
{
    qmlx5_do(dev, SET_PP_RATE_LIMIT,
             { SET_PP_RATE_LIMIT_IN_RATE_LIMIT_INDEX, 3 },
             { MLX5_WITHIN(SET_PP_RATE_LIMIT_IN_CTX, RATE_RATE_LIMIT), kbps });
}

/* At 80 kbit/s, a frame of 1000 bytes takes 100 ms. */
static void test_packet_pacing(QMlx5 *dev)
{
    QMlx5Frame frame = { 1000, { 2, [6] = 2 } };
    QMlx5EthQueue *sq;

    set_rate(dev, 80);
    sq = qmlx5_eth_sq_new(dev, { SQC_PACKET_PACING_RATE_LIMIT_INDEX, 3 });
    for (int i = 0; i < 2; i++) {
        qmlx5_eth_post(sq, SEND, &frame, 0);
    }
    qmlx5_wire_expect(dev, &frame);
    qmlx5_migrate(dev);
    qtest_clock_step(dev->qts, 90 * SCALE_MS);
    g_assert_null(qmlx5_wire_poll(dev));
    qtest_clock_step(dev->qts, 10 * SCALE_MS);
    qmlx5_cq_expect(sq->cq, REQ);
    g_assert_nonnull(qmlx5_cq_poll(sq->cq));

    qmlx5_expect_refusal(dev, RES_BUSY, "object-exists");
    set_rate(dev, 90);
    set_rate(dev, 0);
    g_assert_cmpuint(qmlx5_count_objects(dev, "rate"), ==, 0);
}

static void test_partners_choices(QMlx5 *dev)
{
    enum { FORCED = 25, FEC_25G = 28 };
    QMlx5Frame *choices = advertisement(dev, SPEED_25G);

    choices->bytes[FORCED] = true;
    choices->bytes[FEC_25G] = MLX5_FEC_FIRECODE;
    qmlx5_wire_send(dev, choices);
    QMLX5_WAIT(dev, speed(dev) == SPEED_25G);
    qmlx5_migrate(dev);
    g_assert_cmphex(qmlx5_wire_wait(dev)->bytes[FEC_25G], ==, 0);
    qmlx5_assert_field(ptys(dev, false), PTYS_ETH_PROTO_LP_ADVERTISE, 0);
    qmlx5_assert_field(qmlx5_register(dev, PPLM, false), PPLM_FEC_MODE_ACTIVE,
                       MLX5_FEC_FIRECODE);

    qmlx5_register(dev, PPLM, true,
                   { PPLM_FEC_OVERRIDE_ADMIN_25G, MLX5_FEC_RS });
    expect_change(dev, MLX5_PORT_CHANGE_SUBTYPE_DOWN);
    g_assert_cmphex(qmlx5_wire_wait(dev)->bytes[FEC_25G], ==, MLX5_FEC_RS);
}

static void test_stream_that_cannot_listen(void)
{
    g_autofree char *machine = g_strconcat(
        qmlx5_machine()->options, " -netdev stream,id=deaf,server=on,"
        "addr.type=unix,addr.path=/no/such/folder", NULL);
    QMlx5 *dev = qmlx5_power_on_in(machine, "model=connectib,netdev2=deaf");

    qmlx5_load(dev);
    qmlx5_activate(dev, 2, QMLX5_LID);
    qmlx5_stop(dev);
}

static void register_tests(void)
{
    qtest_add_func("link/stream-that-cannot-listen",
                   test_stream_that_cannot_listen);
    qmlx5_add_test("link/packet-pacing", test_packet_pacing);
    qmlx5_add_test("link/negotiation", test_negotiation);
    qmlx5_add_test("link/why-it-is-down", test_why_it_is_down);
    qtest_add_func("link/signal-down", test_signal_down);
    qmlx5_add_test("link/forced-speed-and-fec", test_forced_speed_and_fec);
    qmlx5_add_test("link/pause", test_pause);
    qmlx5_add_test("link/priority-pause", test_priority_pause);
    qmlx5_add_test("link/sent-control", test_sent_control);
    qmlx5_add_test("link/counters", test_counters);
    qmlx5_add_test("link/cable", test_cable);
    qmlx5_add_test("link/firmware-version", test_firmware_version);
    qmlx5_add_test("link/new-cable", test_new_cable);
    qmlx5_add_test("link/partners-choices", test_partners_choices);
}

qmlx5_test_init(register_tests);
