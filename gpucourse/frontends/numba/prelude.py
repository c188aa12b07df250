"""NumPy's functions of a whole array, as the loops that numba compiles them to. The engine compiles these too."""

import math


def total(a, start):
    for value in a.flat:
        start += value
    return start


def product(a, start):
    for value in a.flat:
        start *= value
    return start


def total_of_numbers(a, start):
    for value in a.flat:
        if value == value:
            start += value
    return start


def product_of_numbers(a, start):
    for value in a.flat:
        if value == value:
            start *= value
    return start


def total_of_items(items, start):
    for value in items:
        start += value
    return start


def mean(a, start):
    for value in a.flat:
        start += value
    return start / a.size


def mean_of_numbers(a):
    result, count = 0.0, 0
    for value in a.flat:
        if value == value:
            result += value
            count += 1
    return result / count


def variance(a):
    middle, squares = a.mean(), 0
    for value in a.flat:
        squares += abs(value - middle) ** 2
    return squares / a.size


def variance_of_numbers(a, middle):
    squares, count = 0.0, 0
    for value in a.flat:
        if value == value:
            squares += abs(value - middle) ** 2
            count += 1
    return squares / count


def root(x):
    return math.sqrt(x)


def smallest(a):
    best = a.flat[0]
    for value in a.flat:
        if value < best or value != value:
            best = value
    return best


def largest(a):
    best = a.flat[0]
    for value in a.flat:
        if value > best or value != value:
            best = value
    return best


def least_item(items):
    best = items[0]
    for value in items:
        best = min(best, value)
    return best


def greatest_item(items):
    best = items[0]
    for value in items:
        best = max(best, value)
    return best


def index_of_smallest(a):
    best, index = a.flat[0], 0
    for k, value in enumerate(a.flat):
        if value != value:
            return k
        if value < best:
            best, index = value, k
    return index


def index_of_largest(a):
    best, index = a.flat[0], 0
    for k, value in enumerate(a.flat):
        if value != value:
            return k
        if value > best:
            best, index = value, k
    return index


def has_true(a):
    for value in a.flat:  # noqa: SIM110
        if value:
            return True
    return False


def has_no_false(a):
    for value in a.flat:  # noqa: SIM110
        if not value:
            return False
    return True


def contains(a, wanted):
    for value in a.flat:  # noqa: SIM110
        if value == wanted:
            return True
    return False


def index_of_item(items, wanted):
    for k, value in enumerate(items):
        if value == wanted:
            return k
    raise ValueError


def is_in_range(x, start, stop, step):
    inside = start <= x < stop if step > 0 else stop < x <= start
    return inside and (x - start) % step == 0


def count_true(a):
    count = 0
    for value in a.flat:
        count += value != 0
    return count


def diagonal_total(a):
    result = 0
    for k in range(min(a.shape)):
        result += a[k, k]
    return result


def insertion_point(a, value, after_equals):
    low, high = 0, a.size
    while low < high:
        middle = (low + high) >> 1
        found = a[middle]
        if found < value or (after_equals and found == value) or (value != value and (after_equals or found == found)):
            low = middle + 1
        else:
            high = middle
    return low


def sinc(x):
    angle = math.pi * x
    return math.sin(angle) / angle if x != 0 else 1.0


def from_polar(radius, angle):
    return complex(radius * math.cos(angle), radius * math.sin(angle))


def fill(a, value):
    for k in range(a.size):
        a.flat[k] = value
