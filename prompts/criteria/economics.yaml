name: Rigour of an economic evaluation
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
  comparison: The study compares the alternatives on both their outcomes and their costs, in real patients.
  one_trial: The outcomes and the costs come from one and the same trial.
  rigorous_trial: >-
    That trial meets the criteria for a trial of treatment: it allocated participants at random; 10 or more in every
    group, and 80% or more of all those randomised, had the primary outcome assessed as planned; one or more of its
    outcomes is of clinical importance; and any subgroup analysis was planned in advance, keeps the randomised groups
    and tests for interaction.
  increments: The results are given as increments, such as the extra cost for each unit of outcome gained.
