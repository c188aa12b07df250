"""`gpucourse assign` and `gpucourse grade`. Its folders are the stages: homework, intake, running, reporting."""
