"""How to install what is optional."""

from gpucourse.text.language import later

INSTALL_COMPILER = later(
    'Install the `compiler` extra: run `pip install "numba-cuda[cu13]<0.31" "numpy<2.5"` in this '
    "environment (Linux or Windows; `[cu12]` below capability 7.5 or driver 580), and restart Python."
)
