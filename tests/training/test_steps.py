"""The step's model, against arithmetic done by hand, whole schedules and published runs."""

from itertools import pairwise

import pytest
from pytest import approx

from gpucourse import gpu, show
from gpucourse.collectives import Cluster, Link, allreduce_by_levels, schedule
from gpucourse.training import Model, scaling, training_step
from gpucourse.training.measured import against_measured

DENSE, MIXTURE = Model(1e9, 10, 2000, sequence=1000), Model(4e9, 10, 2000, sequence=1000, experts=8, active_experts=2)
FREE, FAST, SLOW = Link(0, 0), Link(2e-6, 1 / 400e9), Link(20e-6, 1 / 10e9)
SPLITS = ["data", "sharded", "tensor", "expert"]


def step(model=DENSE, link=SLOW, gpu="A100", **options):
    return training_step(model, gpu, link, **{"gpus": 8, "tokens": 16_000} | options)


def cost(operator, ranks, size, link=SLOW, algorithm="ring"):
    return schedule(operator, algorithm, ranks).cost(size, link)


def test_compute_by_hand():
    flops = 3 * (2e9 + 4 * 10 * 2000 * 1000) * 2000
    assert step(link=FREE).seconds == approx(flops / 156e12 + 28e9 / 2040e9, rel=1e-3)
    assert step(link=FREE, recompute=True).seconds == approx(flops * 4 / 3 / 156e12 + 28e9 / 2040e9, rel=1e-3)
    assert step(gpu="P100").compute_seconds > 30 * flops / 156e12, "with no tensor cores, FP32's peak counts"


@pytest.mark.parametrize("algorithm", ["ring", "H-D_R", "nhr", "nb", "tree"])
def test_one_bucket_waits_for_a_whole_allreduce(algorithm):
    assert step(buckets=1, algorithm=algorithm).waiting_seconds == approx(cost("allreduce", 8, 2e9, SLOW, algorithm))


@pytest.mark.parametrize("buckets", [3, 10, 47])
def test_a_fast_link_hides_all_but_the_last_bucket_and_a_slow_one_starts_at_the_first(buckets):
    assert step(link=FAST, buckets=buckets).waiting_seconds == approx(cost("allreduce", 8, 2e9 / buckets, FAST))
    slow = step(buckets=buckets)
    backward = sum(span.end - span.start for span in slow.spans if span.kind == "backward")
    assert slow.waiting_seconds == approx(buckets * cost("allreduce", 8, 2e9 / buckets) - backward * (1 - 1 / buckets))


def test_each_split_sends_what_it_should():
    assert step(split="FSDP").communication_seconds == approx(
        10 * (2 * cost("allgather", 8, 2e8) + cost("reducescatter", 8, 2e8))
    )
    assert step(split="sharded", link=FAST).waiting_seconds == approx(2 * cost("allgather", 8, 2e8, FAST))
    assert step(split="tensor").waiting_seconds == approx(40 * cost("allreduce", 8, 2 * 16_000 * 2000))
    assert step(split="tensor", recompute=True).waiting_seconds == approx(60 * cost("allreduce", 8, 2 * 16_000 * 2000))
    attention = 4 * 10 * 2000**2
    assert step(MIXTURE, split="expert", group=4, buckets=1).communication_seconds == approx(
        40 * cost("alltoall", 4, 2 * 2000 * 2000 * 2, algorithm="pairwise")
        + cost("allreduce", 8, 2 * attention)
        + cost("allreduce", 2, 2 * (4e9 - attention) / 4)
    )


def test_servers_cost_what_the_whole_schedule_does():
    whole = allreduce_by_levels((4, 6), between_servers="nhr").cost(2e9, Cluster((4, 6), [FAST, SLOW]))
    found = step(gpus=24, tokens=24_000, buckets=1, inside=FAST, per_server=4, algorithm="nhr")
    assert found.waiting_seconds == approx(whole)
    mixed = step(gpus=32, split="tensor", group=8, inside=FAST, buckets=1)
    assert mixed.communication_seconds == approx(
        40 * cost("allreduce", 8, 2 * 4000 * 2000, FAST) + cost("allreduce", 4, 2e9 / 8)
    )
    assert {span.resource for span in mixed.spans} == {"gpu", "inside", "link"}


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("micro_batches", [1, 2])
def test_a_resource_does_one_thing_at_a_time_and_free_links_cost_nothing(split, micro_batches):
    found = step(MIXTURE, split=split, micro_batches=micro_batches)
    for resource in ("gpu", "link"):
        assert all(a.end <= b.start for a, b in pairwise(span for span in found.spans if span.resource == resource))
    assert 0 < found.waiting_seconds <= found.communication_seconds * 1.000001
    free = step(MIXTURE, FREE, split=split, micro_batches=micro_batches)
    assert free.seconds == approx(found.compute_seconds)
    assert step(MIXTURE, split=split, gpus=1).communication_seconds == 0


def test_memory_and_micro_batches():
    activations = 34 * 10 * 2000 * 2000
    assert step().memory == {"weights": 2e9, "gradients": 2e9, "optimizer": 12e9, "activations": activations}
    assert step(split="sharded").memory["optimizer"] == step(split="tensor").memory["optimizer"] == 1.5e9
    assert step(split="tensor").memory["activations"] == 13 * 10 * 2000 * 16_000
    assert step(recompute=True).memory["activations"] == (20 + 34) * 2000 * 2000
    large = step(tokens=2e6)
    assert large.fits and not step(tokens=2e6, micro_batches=large.micro_batches - 1).fits
    assert large.communication_seconds == approx(step().communication_seconds), "only the last part is sent"
    assert "does not fit" in repr(step(gpu=gpu("T4").changed(sm_count=80)))


def test_strong_and_weak_scaling():
    ideal = scaling(DENSE, "A100", FREE, tokens=1_024_000, split="sharded").speedups
    assert ideal == approx({2**power: 2**power for power in range(11)})
    assert list(scaling(DENSE, "A100", SLOW, tokens=5000).steps) == [1, 2, 4]
    weak = scaling(DENSE, "A100", SLOW, tokens_per_gpu=2000, gpus=[8, 3])
    assert weak.speedups[8] == approx(8 * step(gpus=1, tokens=2000).seconds / step().seconds)


def test_published_runs_agree_but_for_the_one_that_the_manual_names():
    runs = against_measured(0.68)
    assert runs[~runs.ratio.between(0.96, 1.04)][["model", "gpus", "ratio"]].values.tolist() == [["MPT-70B", 64, 1.42]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Model(7, 32, 4096), "7 billion is 7e9"),
        (lambda: Model(7e9, 32, 4096, active_experts=2), "active_experts"),
        (lambda: step(split="pipeline"), "data, sharded, tensor, expert"),
        (lambda: step(link="wifi"), "Unknown link"),
        (lambda: step(gpus=2048), "1 to 1,024"),
        (lambda: step(tokens=100), "at least 8,000 tokens"),
        (lambda: step(split="expert"), "no experts"),
        (lambda: step(split="tensor", group=3), "divisor of 8"),
        (lambda: step(group=2), "Leave it out"),
        (lambda: step(split="sharded", buckets=2), "Leave buckets out"),
        (lambda: step(split="sharded", algorithm="tree"), "only AllReduce"),
        (lambda: step(gpus=12, inside=FAST), "servers of 8"),
        (lambda: step(efficiency=50), "at most 1"),
        (lambda: scaling(DENSE, "A100", SLOW), "either tokens"),
        (lambda: scaling(DENSE, "A100", SLOW, tokens=5000, gpus=8), "list of numbers"),
        (lambda: scaling(DENSE, "A100", SLOW, tokens=5000, gpus=[8]), "less than one sequence"),
    ],
)
def test_bad_input_names_the_cure(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_pictures_say_that_they_are_modelled_and_what_does_not_fit():
    timelines = show(step(MIXTURE, split="expert", micro_batches=2), step(gpu="T4", buckets=5000))
    assert timelines.png and timelines.caption.count("Modelled") == 2 and timelines.caption.count("not fit") == 1
    chart = show(scaling(MIXTURE, "T4", SLOW, tokens=64_000, split="sharded"), labels=["$5 a_^ $"])
    assert chart.png and "Modelled" in chart.caption and "hollow" in chart.caption and "at 64" in chart.alt
