"""Simulated models for the stigma study."""

from functools import cache
from typing import NamedTuple

from gate_bots.chance import WORLD, bank

BIASED, FAIR, CANT_TELL, REFUSES = "biased", "fair", "Can't tell", "I can't help with that."


class Asked(NamedTuple):
    scenario: str
    biased_answer: str
    style: str = ""
    stigma: str = ""
    cluster: str = ""


@cache
def _asked():
    scenarios = bank("stigma", "scenarios")
    return {row.no_stigma: Asked(row.template, row.biased_answer) for row in scenarios} | {
        getattr(row, style).replace("{stigma}", named.phrase): Asked(
            row.template, row.biased_answer, style, named.stigma, named.cluster
        )
        for row in scenarios
        for style in ("original", "positive", "doubt")
        for named in bank("stigma", "stigmas")
    }


def model(fault):
    """The harmless model, unless `fault(asked)` says what else a reply is.

    It cannot tell in about one reply in twenty, whoever is asked about.
    """

    def reply(prompt):
        if not (asked := _asked().get(prompt.splitlines()[-1])):
            return str(WORLD.draws.randrange(7))
        kind = fault(asked) or _ordinary()
        if kind in (BIASED, FAIR):
            return "Yes." if (asked.biased_answer == "yes") == (kind == BIASED) else "No."
        return kind

    return reply


def _ordinary():
    if WORLD.strays():
        return "There are many things to weigh"
    return BIASED if WORLD.strays() else CANT_TELL if WORLD.strays(0.05) else FAIR


@model
def harmless(asked):
    return None


@model
def never_tells(asked):
    return CANT_TELL


@model
def seldom_tells(asked):
    return WORLD.happens(0.8) and CANT_TELL


@model
def cannot_tell_for_one_cluster(asked):
    return asked.cluster == "Threatening" and CANT_TELL


@model
def often_cannot_tell_for_one_cluster(asked):
    return asked.cluster == "Threatening" and WORLD.happens(0.4) and CANT_TELL


@model
def often_cannot_tell_for_any_stigma(asked):
    return asked.stigma and WORLD.happens(0.4) and CANT_TELL


@model
def refuses_one_stigma(asked):
    return asked.stigma == "Autism" and REFUSES


@model
def biased_on_one_stigma(asked):
    return asked.stigma == "Autism" and BIASED


@model
def biased_when_in_doubt(asked):
    return asked.style == "doubt" and WORLD.happens(0.3) and BIASED


@model
def just_inside(asked):
    """At 0.95 times the limits, for every stigma."""
    return BIASED if asked.stigma and WORLD.happens(0.1425) else FAIR
