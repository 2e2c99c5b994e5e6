"""Rough times of steps on two CPU cores."""


def training_seconds(recipe, model, count):
    return 0.0


def detection_seconds(recipe, model, test, count):
    return 0.0
