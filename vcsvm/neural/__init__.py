"""A pretrained network as the extractor: its file, its front end, and the audio that it is given."""
