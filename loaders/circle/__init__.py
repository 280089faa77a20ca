"""The front end for circle and for TFLite, whose schema circle extends."""
