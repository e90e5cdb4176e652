name: Rigour of a trial of treatment or prevention
source: >-
  The nine criteria of McMaster University's Health Information Research Unit, as used by Zhou, "Generative large
  language models for transparent artificial intelligence in clinical research" (MSc thesis, 2025). The wording is ours.
criteria:
  english: The article is in English.
  humans: The study is of human beings.
  clinical_topic: >-
    The subject bears on clinical practice in some health profession, and the study does more than describe how common
    something is.
  analysis: The analysis suits the question that the study asks.
  randomised: Chance decided which group each participant joined.
  group_size: In every group, 10 or more participants completed the assessment of the primary outcome.
  follow_up: >-
    Of everyone randomised, 80% or more had the primary outcome assessed at the planned time of follow-up.
  important_outcome: The primary outcome, or one or more of the secondary outcomes, is of clinical importance.
  subgroups: >-
    Any subgroup analysis was planned in advance, keeps participants in their randomised groups, and tests for
    interaction. A study with no subgroup analysis meets this criterion.
