name: Rigour of a study of harm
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
  purpose: The study sets out to assess adverse effects.
  prospective: >-
    Data were collected prospectively and in a standardised way, on comparison groups that are clearly defined.
  confounding: The groups were matched, or the analysis adjusts for the differences between them.
  blinding: Those who observed the outcome did not know who had been exposed, or the outcome is objective.
  effect_size: >-
    If the study finds harm, the risk ratio or hazard ratio is 2 or more and its confidence interval excludes 1.5. If it
    finds no harm, the interval's upper limit is below 1.5.
