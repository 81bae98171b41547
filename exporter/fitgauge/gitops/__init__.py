r"""Writes advice into the files that a cluster is deployed from, and holds those files against history.

    entry -> deployers -> graph -> render -> match -> wishes -> edit -> proof
                                          \-> check

`walk.py` asks the `deployers` what each file and object of the checkout deploys, and notes in the `graph` who reads
which file. `discovery.py` renders what the clusters' entries lead to. `asking.py` ties the containers in there to
those that run, and makes wishes of their advice. Each deployable proposes changes to a `Tree`, which lies over the
user's files and refuses to change one that the graph says is shared. `proof.py` renders again, and keeps a change only
if nothing but the wished values moved, for this cluster or for any other.
"""
