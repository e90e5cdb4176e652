# What an extractor is told of a field with one of these names, unless the card's `definitions` say otherwise.
# They are the seven fields of Tang, Xiao, Li et al. (2024), in our words.
study design: the kind of study, such as a randomised controlled trial or a retrospective cohort study
sample size: the total number of participants
data source: where the data came from, such as a registry, a database or a hospital's records
patients: who was studied
intervention: the treatment or exposure that was studied
comparison: what it was compared with
outcomes: what was measured to judge its effect
