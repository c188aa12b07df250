"""The phrases of data/*.csv that reach a sentence. They are repeated here so that the catalogues have them."""

from gpucourse.text.language import later

CARD_NOTES = (
    later(
        "Several cards share this name. This is the RTX 6000 Ada Generation (8.9); the Quadro RTX 6000 is "
        "7.5, the RTX A6000 8.6 and the RTX PRO 6000 Blackwell 12.0."
    ),
    later("Sold only in laptops."),
    later("No DLA, unlike other modules of capability 8.7."),
    later("Several cards share this name. This is the Turing one (7.5); the RTX 5000 Ada Generation is 8.9."),
    later("Several cards share this name. This is the Turing one (7.5); the RTX 4000 Ada Generation is 8.9."),
    later("Several cards share this name. This is the Turing laptop one (7.5); the RTX 3000 Ada Generation is 8.9."),
    later("No tensor cores, unlike other cards of capability 7.5."),
    later("No tensor cores, unlike other cards of capability 7.5. Sold only in laptops."),
    later("Probably the laptop version of the Quadro P620."),
    later("Several cards share this name. This is the Pascal one (6.1); the GeForce GTX TITAN X is Maxwell (5.2)."),
    later("Ampere despite the 20-series name."),
    later("Native FP16 at twice the FP32 rate."),
    later("FP16 runs, but at 1/64 of the FP32 rate."),
    later("INT8 here means that the dp4a instruction compiles; TensorRT may not use it."),
)
CONCEPTS = (
    later("one lane of work"),
    later("group issued together"),
    later("group sharing fast memory"),
    later("whole launch"),
    later("index within the group"),
    later("index of the group"),
    later("index within the launch"),
    later("number of groups"),
    later("on-chip scratch memory"),
    later("device memory"),
    later("group barrier"),
    later("kernel marker"),
    later("launch"),
    later("work queue"),
    later("allocate device memory"),
    later("hardware core"),
    later("matrix unit"),
    later("BLAS library"),
    later("neural-network library"),
    later("collective library"),
    later("warp width"),
)
SUPPORT_LEVELS = (
    later("full"),
    later("partial"),
    later("build only"),
    later("listed only"),
    later("announced"),
)
