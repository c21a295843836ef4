from sprag import activity


@activity
def step(n: int):
    return {"n": n + 1}
