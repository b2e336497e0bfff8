"""cocotb tests of a peripheral, under other people's bus masters. The numbers are those of docs/processor.md.

The job comes from `job.json`: the identity, the latency, the words of the weights, and samples with their results.
"""

import itertools
import json
import random
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp
from cocotbext.wishbone.driver import WBOp, WishboneMaster

IDENTITY, STATUS, CONTROL, INTERRUPT_ENABLE, SAMPLE, RESULT, WEIGHTS, CYCLES = range(0, 32, 4)
ROOM, HAS_RESULT, BUSY, LOADED, ERROR = 1, 2, 4, 8, 16
RESET, UNLOAD, CLEAR_ERROR = 1, 2, 4
JOB = json.loads(Path("job.json").read_text())
limited_test = cocotb.test(timeout_time=2, timeout_unit="ms")


class AxiHost:
    def __init__(self, dut):
        self.clock = dut.aclk
        self.reset = dut.aresetn
        self.active = 0
        self.master = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi"), dut.aclk, dut.aresetn, False)
        writing = self.master.write_if
        reading = self.master.read_if
        channels = writing.aw_channel, writing.w_channel, writing.b_channel, reading.ar_channel, reading.r_channel
        for channel in channels:
            channel.set_pause_generator(random.random() < 0.3 for _ in itertools.count())

    async def read(self, offset):
        reply = await self.master.read(offset, 4)
        assert reply.resp == AxiResp.OKAY
        return int.from_bytes(reply.data, "little")

    async def write(self, offset, word, size=4):
        reply = await self.master.write(offset, word.to_bytes(size, "little"))
        assert reply.resp == AxiResp.OKAY

    async def read_many(self, offset, count):
        """All are requested before the first is answered."""
        requests = [cocotb.start_soon(self.read(offset)) for _ in range(count)]
        return [await request for request in requests]


class WishboneHost:
    def __init__(self, dut):
        self.clock = dut.wb_clk_i
        self.reset = dut.wb_rst_i
        self.active = 1
        names = {"cyc": "cyc_i", "stb": "stb_i", "we": "we_i", "adr": "adr_i", "sel": "sel_i"}
        names |= {"datwr": "dat_i", "datrd": "dat_o", "ack": "ack_o"}
        self.master = WishboneMaster(dut, "wb", self.clock, timeout=4, signals_dict=names)

    async def read(self, offset):
        return (await self.read_many(offset, 1))[0]

    async def write(self, offset, word, size=4):
        await self.master.send_cycle([WBOp(offset // 4, word, idle=random.randrange(2), sel=(1 << size) - 1)])

    async def read_many(self, offset, count):
        """In one block cycle."""
        return [int(reply.datrd) for reply in await self.master.send_cycle([WBOp(offset // 4)] * count)]


async def start(dut):
    """A host, after a reset and with the weights loaded."""
    await cocotb.triggers.Timer(1, "ns")
    host = AxiHost(dut) if hasattr(dut, "aclk") else WishboneHost(dut)
    host.reset.value = host.active
    Clock(host.clock, 10, "ns").start(start_high=False)
    await ClockCycles(host.clock, 2)
    host.reset.value = 1 - host.active
    if JOB["weights"]:
        assert await host.read(STATUS) == ROOM
        await send(host, WEIGHTS, JOB["weights"])
        await until(host, LOADED)
    assert await host.read(STATUS) == ROOM | LOADED
    return host


async def until(host, flag):
    while not await host.read(STATUS) & flag:
        pass


async def send(host, offset, words):
    for word in words:
        await until(host, ROOM)
        await host.write(offset, word)


async def receive(host):
    words = []
    for _ in JOB["results"][0]:
        await until(host, HAS_RESULT)
        words.append(await host.read(RESULT))
    return words


@limited_test
async def samples_give_their_results_under_an_interrupt(dut):
    host = await start(dut)
    assert await host.read_many(IDENTITY, 3) == [JOB["identity"]] * 3
    await host.write(INTERRUPT_ENABLE, HAS_RESULT)
    for sample, result in zip(JOB["samples"], JOB["results"], strict=True):
        assert dut.irq.value == 0
        await send(host, SAMPLE, sample)
        while dut.irq.value == 0:
            await RisingEdge(host.clock)
        assert await host.read(STATUS) == ROOM | HAS_RESULT | BUSY | LOADED
        assert await receive(host) == result
        assert await host.read(STATUS) == ROOM | LOADED
        assert await host.read(CYCLES) == JOB["latency"]


@limited_test
async def a_program_that_never_reads_is_refused_and_loses_nothing(dut):
    host = await start(dut)
    words = itertools.cycle(JOB["samples"][0])
    taken = 0
    while await host.read(STATUS) & ROOM:
        await host.write(SAMPLE, next(words))
        taken += 1
        await ClockCycles(host.clock, 8)
        if not await host.read(STATUS) & ROOM:
            await ClockCycles(host.clock, 3 * JOB["latency"])
    await host.write(SAMPLE, 0xDEADBEEF)
    assert await host.read(STATUS) == HAS_RESULT | BUSY | LOADED | ERROR

    whole, begun = divmod(taken, len(JOB["samples"][0]))
    assert [await receive(host) for _ in range(whole)] == [JOB["results"][0]] * whole
    await send(host, SAMPLE, JOB["samples"][0][begun:])
    assert await receive(host) == JOB["results"][0]
    assert await host.read(STATUS) == ROOM | LOADED | ERROR


@limited_test
async def wrong_accesses_raise_the_flag_and_change_nothing(dut):
    host = await start(dut)
    for offset, size in (SAMPLE, 1), (INTERRUPT_ENABLE, 2), (STATUS, 4), (IDENTITY, 4), (RESULT, 4), (WEIGHTS, 4):
        await host.write(offset, 0xFF, size)
        assert await host.read(STATUS) == ROOM | LOADED | ERROR
        await host.write(CONTROL, CLEAR_ERROR)
        assert await host.read(STATUS) == ROOM | LOADED
    assert [await host.read(offset) for offset in (INTERRUPT_ENABLE, CONTROL, SAMPLE, WEIGHTS, RESULT)] == [0] * 5
    assert await host.read(STATUS) == ROOM | LOADED | ERROR


@limited_test
async def a_reset_drops_a_result_and_half_a_sample(dut):
    host = await start(dut)
    await send(host, SAMPLE, JOB["samples"][0])
    await until(host, HAS_RESULT)
    await send(host, SAMPLE, JOB["samples"][0][:1])
    await host.write(CONTROL, RESET)
    assert await host.read(STATUS) == ROOM | LOADED
    await send(host, SAMPLE, JOB["samples"][1])
    assert await receive(host) == JOB["results"][1]


@cocotb.test(timeout_time=2, timeout_unit="ms", skip=not JOB["weights"])
async def wrong_weights_give_no_result(dut):
    host = await start(dut)
    await host.write(CONTROL, UNLOAD)
    assert await host.read(STATUS) == ROOM
    await send(host, WEIGHTS, [JOB["weights"][0] ^ 1, *JOB["weights"][1:]])
    await ClockCycles(host.clock, 20)
    await send(host, SAMPLE, JOB["samples"][0])
    await ClockCycles(host.clock, 2 * JOB["latency"])
    assert await host.read(STATUS) == ROOM | ERROR
