"""The text of a pull request, for someone who has a minute.

`summary` lays it out: the `totals`, the riskiest change, the `decisions`, a row for each change in the order of
`risks`, and two folds. Those modules write plain sentences, which the terminal prints too. Only `markdown` turns text
into markup, so that nothing from the cluster or the checkout becomes any.
"""
