process: linger
description: Waits for a year if it is told to.
steps: [{ id: rest, if: "${input}", wait: 365 days }]
