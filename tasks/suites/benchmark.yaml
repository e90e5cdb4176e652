description: Every track of the leaderboard.
cards:
  - study-type
  - rct-detection
  - rob-sequence-generation
  - rob-allocation-concealment
  - screening-estrogens
  - screening-nsaids
  - screening-urinary-incontinence
  - cancer-type
  - cancer-stage
