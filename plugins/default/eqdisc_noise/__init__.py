"""Noise models, the choice among them, error bars and the verdict. See `docs/noise.md`."""

import eqdisc
from eqdisc_noise.families import Bernoulli, Gamma, Gaussian, Poisson, Student, Tweedie
from eqdisc_noise.stages import Links, Noise, Origins, Taming


@eqdisc.hookimpl
def eqdisc_noise_models() -> dict[str, type]:
    families = Gaussian, Student, Gamma, Poisson, Bernoulli, Tweedie
    return {family.__name__.lower(): family for family in families}


@eqdisc.hookimpl
def eqdisc_stages() -> dict[str, type]:
    return {"noise": Noise, "links": Links, "origins": Origins, "taming": Taming}
