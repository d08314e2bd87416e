"""Random ±1 symbols sent through three taps, a polynomial, and white noise 20 dB below."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval

from kafcore.compiled.arrays import Array
from kafcore.signals.noises import Seed, gaussian_noise
from kafcore.signals.series import Samples, delay_line


class Transmission(NamedTuple):
    sent: Array
    received: Array

    def equalization(self, taps: int, delay: int = 2) -> Samples:
        """Inputs: the latest `taps` received values. Target: the symbol of `delay` steps ago."""
        return Samples(delay_line(self.received, taps), delay_line(self.sent, delay + 1)[:, delay])


def drifting_channel(n: int, *, seed: Seed = 0) -> Transmission:
    """r = x + 0.2x², with taps that wander about (0.3482, 0.8704, 0.3482)."""
    random = np.random.default_rng(seed)
    drift = [_low_pass(gaussian_noise(n, 0.1, seed=random), cutoff=0.1) for _ in range(3)]
    return _transmit(np.add([0.3482, 0.8704, 0.3482], np.transpose(drift)), [0, 1, 0.2], random)


def switching_channel(n: int, *, seed: Seed = 0) -> Transmission:
    """r = x + 0.2x² - 0.1x³, with taps that are harder to equalise in the middle third."""
    response = np.tile([0.209, 0.995, 0.209], (n, 1))
    response[n // 3 : 2 * n // 3] = 0.26, 0.93, 0.26
    return _transmit(response, [0, 1, 0.2, -0.1], np.random.default_rng(seed))


def _transmit(
    response: Array, polynomial: list[float], random: np.random.Generator
) -> Transmission:
    sent = random.choice([-1.0, 1.0], len(response))
    clean = polyval(np.sum(response * delay_line(sent, 3), axis=1), polynomial)
    deviation = 0.1 * np.sqrt(np.mean(clean**2))
    return Transmission(sent, clean + gaussian_noise(len(sent), deviation, seed=random))


def _low_pass(noise: Array, cutoff: float) -> Array:
    """The gain of a second-order Butterworth filter; `cutoff` is a fraction of Nyquist."""
    warped = np.tan(np.pi * np.fft.rfftfreq(len(noise))) / np.tan(np.pi * cutoff / 2)
    return np.fft.irfft(np.fft.rfft(noise) / np.sqrt(1 + warped**4), len(noise))
