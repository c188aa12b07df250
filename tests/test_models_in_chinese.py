"""The tables and the models word their reports in Chinese, and give the same figures."""

import re

import numpy as np
import pytest

from gpucourse import advise, gpu, occupancy, roofline, timeline, trace
from gpucourse.collectives import Link, Schedule, ScheduleError, Transfer, hccl, schedule
from gpucourse.hardware import paddle, round_to, translate
from gpucourse.hardware.extracts import all_gpus
from gpucourse.hardware.tables import rows
from gpucourse.hardware.vocabulary import CHINESE_TERMS
from gpucourse.kernels.streams import fill
from gpucourse.text.language import speaking, tr
from gpucourse.text.widths import columns

ENGLISH = re.compile(r"\b[a-z]+ [a-z]+\b")


def full_width(text):
    return "".join("\u3000" if letter == " " else chr(ord(letter) + 0xFEE0) for letter in text)


def test_the_phrases_of_the_tables_are_translated():
    phrases = [row["concept"] for row in rows("terms")] + [row["support_level"] for row in rows("paddle")]
    with speaking("zh"):
        assert [text for text in phrases if tr(text) == text] == [], "add them to hardware/table_texts.py"
        assert [card.note for card in all_gpus() if ENGLISH.search(card.note)] == []
        assert "华为" in repr(paddle("Ascend 910"))


def test_full_width_and_chinese_names_are_understood():
    assert occupancy(full_width("8.6")) == occupancy("8。6") == occupancy("8.6")
    assert Link.named(full_width("NVLink 4")) == Link.named("NVLink 4")
    assert schedule(full_width("AllReduce"), full_width("H-D_R")) == schedule("allreduce", "hdr")
    assert round_to(1.001, full_width("FP16")) == round_to(1.001, "FP16")
    assert translate(full_width("__global")) == translate("__global")
    assert gpu("T4").supports("张量核心")
    assert all(translate(chinese) == translate(english) for chinese, english in CHINESE_TERMS.items())


def test_hccl_algo_is_as_strict_as_hccl_and_says_why():
    with speaking("zh"):
        for text in ["level1：ring", "level0:NA；level1:ring"]:
            with pytest.raises(ValueError, match="半角"):
                hccl.parse_algo(text)


def test_reports_change_their_words_and_keep_their_keys():
    t = trace(fill, "T4")[64, 40](np.zeros(64 * 40))
    english = timeline(t)
    with speaking("zh"):
        chinese = timeline(t)
        text = "\n".join(map(repr, [chinese, roofline(t), advise(t), occupancy("T4"), hccl.select("scatter", "hdr")]))
        assert max(map(columns, repr(chinese).splitlines())) <= 100
    assert not ENGLISH.search(text)
    assert (chinese.stalls, chinese.utilization, chinese.bound) == (english.stalls, english.utilization, english.bound)
    assert timeline(t).stand_ins == english.stand_ins != chinese.stand_ins


def test_a_faulty_schedule_is_explained():
    twice = [[Transfer(0, 1, (0,), True)]] * 2
    with speaking("zh"), pytest.raises(ScheduleError, match=r"^第 2 步中.*rank 0 的贡献算了两次"):
        Schedule("allreduce", 2, twice).verify()
