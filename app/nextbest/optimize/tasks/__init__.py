"""Studies with tasks: one best setting for each task, or one for their weighted mean.

`beliefs/tasks.py` trains the model. Here `peaks.py` finds the best settings under it, `scorers.py`
says what a trial is worth to them, and `recommendation.py` weighs them against the results.
"""
