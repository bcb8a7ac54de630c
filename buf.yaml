version: v2
modules:
  - path: proto
lint:
  # satd.events.v1 fixes names that buf's stricter rule sets would refuse.
  use:
    - BASIC
