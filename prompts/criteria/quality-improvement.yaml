name: Rigour of a study of quality improvement
source: >-
  The criteria of McMaster University's Health Information Research Unit for this kind of study, from the literature
  surveillance programme of Lokker et al., Journal of Biomedical Informatics 142, 104384 (2023). The wording is ours.
criteria:
  english: The article is in English.
  humans: The study is of human beings.
  clinical_topic: >-
    The subject bears on clinical practice in some health profession, and the study does more than describe how common
    something is.
  analysis: The analysis suits the question that the study asks.
  randomised: Chance decided which group each person, or each unit such as a ward or practice, joined.
  group_size: Every group has 10 or more of those people or units.
  follow_up: One or more outcomes were assessed in 80% or more of those randomised.
  important_outcome: One or more of the outcomes is of clinical or educational importance.
  subgroups: >-
    Any subgroup analysis was planned in advance, keeps participants in their randomised groups, and tests for
    interaction. A study with no subgroup analysis meets this criterion.
