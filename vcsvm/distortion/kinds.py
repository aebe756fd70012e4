"""The kinds of scene. A step that is up to date reads this module, so it loads no numerical library."""

# The sounds that go on under the speech, each with its range of signal-to-noise ratios in dB.
BACKGROUNDS = {"noise": (0, 30), "hum": (0, 25), "clatter": (0, 25), "babble": (5, 25), "music": (3, 25)}
LINES = ("filter", "codec", "clipping", "gate", "denoiser")
MIXED = "mixed"  # A room, a background, and sometimes a line.
# The kinds of a distorted copy, each as often as it is drawn.
KINDS = (*BACKGROUNDS, *LINES, "room", MIXED, "noise", "room", "clatter", "noise", "clatter")
CLEAN = "clean"
LEAD_IN = "lead-in"  # Tones, music or noise come before the speech.
