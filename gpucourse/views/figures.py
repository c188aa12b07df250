"""The lessons' pictures that are not of a trace, a timeline or a schedule. Each call draws at once.

>>> from gpucourse import figures
>>> figures.bars({"idle": 31, "live": 1}, title="One warp", unit="lanes", caption="Nearly all wait.")
<Picture: Nearly all wait.>
"""

from gpucourse.views.charts import bars, curves, images
from gpucourse.views.collectives.winner_map import fastest_algorithm
from gpucourse.views.landscape.chip_race import few_fast_many_slow
from gpucourse.views.landscape.feature_matrix import capability_matrix
from gpucourse.views.landscape.format_bits import bit_layouts
from gpucourse.views.landscape.fragment_map import fragments
from gpucourse.views.landscape.stack_diagram import stack_layers
from gpucourse.views.model.matmul_charts import matmul_ladder, thread_tiles
from gpucourse.views.traces.tile_sweep import tile_sweep

__all__ = [
    "bars",
    "bit_layouts",
    "capability_matrix",
    "curves",
    "fastest_algorithm",
    "few_fast_many_slow",
    "fragments",
    "images",
    "matmul_ladder",
    "stack_layers",
    "thread_tiles",
    "tile_sweep",
]
