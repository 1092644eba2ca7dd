"""The system of Liu (2018). `docs/thesis.md` maps the thesis to these files."""
