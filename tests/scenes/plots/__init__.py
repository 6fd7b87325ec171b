# SPDX-License-Identifier: MIT
"""Every scene by name. A plot is a function of a Stage, and its docstring tells its story."""
from scenes.plots import (controls, devices, filesystems, limits, memory, neighbours, pairs,
                          remote, stacks)

PLOTS = {name: plot
         for family in (devices, stacks, limits, neighbours, memory, filesystems, remote, pairs,
                        controls)
         for name, plot in vars(family).items() if hasattr(plot, "anywhere")}
