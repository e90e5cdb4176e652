name: Rigour of a study of prognosis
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
  inception_cohort: >-
    The participants entered the cohort at a similar, early point in the course of their condition, when none had yet
    had the outcome.
  prospective: Data were collected prospectively and in a standardised way.
  follow_up: Of the participants, 80% or more were followed until they reached an end point or the study finished.
