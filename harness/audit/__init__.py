"""Blind review by people: the audit of a deployed model, ratings of explanations, and match judgements.

plan             the numbers, and the frozen plan that holds them
store            the folder: plan.json and a SQLite database
sample           a deployed model's answers, and the seeded draw from them
pairs            the documents of a rating or match study
review           who reads what next, their answers, and what those settle
server, sheets   the two ways to review, neither of which can read the model's answers
looks, report    the verdict; `display` prints it and writes its page
dataset          reviewed documents as a card
"""
