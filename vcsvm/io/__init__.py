"""File formats: text tables, trial lists, ark and scp, audio, Kaldi's GMMs."""
