"""Studies in which one task is the *target*, and the others are *proxies*: cheaper ways to learn.

`proxies` compares each with the target on *pairs*: settings that have been run on both. `subset`
cuts the study down to the target and those that agree with it, which without any is a plain study.
`optimizer` adds the trials that make the pairs, and `scouting` picks the task of the others.
"""
