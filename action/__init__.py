"""The steps of action.yml. They run on the runner's own Python, so all but conda.py use the standard library alone."""
