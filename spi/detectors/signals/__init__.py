"""Signals: named behaviours, each defined by example lines or keywords.

`encoded` holds a sample of the training lines with an encoder's vectors. From those and the examples, `teacher`
scores the sample. `distilling` fits a `student` to those scores, and the student does all later scoring.
"""
