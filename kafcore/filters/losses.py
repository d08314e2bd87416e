"""Robust losses, each as the weight ψ(e) that stands in for the error e in a filter's step."""

import math
from typing import Annotated

from pydantic import Field

from kafcore.compiled.jit import inlined
from kafcore.filters.base import Width

ErrorSigma = Annotated[
    Width,
    Field(description="Width σ₁ of the error kernel; with `standardize`, in target deviations."),
]
Risk = Annotated[float, Field(ge=0, le=100, description="Risk sensitivity λ.")]


@inlined
def error_kernel(e: float, sigma: float) -> float:
    """k(e) = exp(-e²/2σ₁²). Maximum correntropy has ψ(e) = k(e)·e."""
    return math.exp(-0.5 * (e / sigma) * (e / sigma))


@inlined
def risk_sensitive(e: float, sigma: float, risk: float) -> float:
    """ψ(e) = exp(λ(1 - k(e)))·k(e)·e"""
    k = error_kernel(e, sigma)
    return math.exp(risk * (1 - k)) * k * e
