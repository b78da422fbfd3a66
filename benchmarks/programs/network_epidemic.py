"""Outbreaks on a small-world network of contacts, with people as objects."""

import random

import numpy as np

TINY = 30
SUSCEPTIBLE, INFECTED, RECOVERED = range(3)


class Person:
    def __init__(self):
        self.state, self.days_left, self.contacts = SUSCEPTIBLE, 0, []

    def infect(self, rng):
        self.state, self.days_left = INFECTED, rng.randint(3, 8)


def small_world(count, reach, rewiring, rng):
    people, edges = [Person() for _ in range(count)], set()
    for i in range(count):
        for offset in range(1, reach + 1):
            j = rng.randrange(count) if rng.random() < rewiring else (i + offset) % count
            edge = min(i, j), max(i, j)
            if i != j and edge not in edges:
                edges.add(edge)
                people[i].contacts.append(j)
                people[j].contacts.append(i)
    return people


def outbreak(people, transmission, days, rng):
    for person in people:
        person.state = SUSCEPTIBLE
    for index in rng.sample(range(len(people)), 3):
        people[index].infect(rng)
    counts = np.zeros((days, 3), dtype=int)
    for day in range(days):
        for person in [each for each in people if each.state == INFECTED]:
            for index in person.contacts:
                if people[index].state == SUSCEPTIBLE and rng.random() < transmission:
                    people[index].infect(rng)
            person.days_left -= 1
            if person.days_left == 0:
                person.state = RECOVERED
        for person in people:
            counts[day, person.state] += 1
    return counts


def study(count, transmissions, days):
    rng = random.Random(16)
    people = small_world(count, 4, 0.1, rng)
    curves = np.array([outbreak(people, each, days, rng) for each in transmissions])
    return curves[:, :, INFECTED].argmax(axis=1), curves[:, -1, RECOVERED] / count


def case(size=2000):
    return study, (size, np.linspace(0.03, 0.15, 6), 80)
