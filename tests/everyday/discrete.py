"""Model-written everyday NumPy programs: dynamic programming, bits and graphs."""

import heapq

import numpy as np


def program_sequence_alignment():
    """Align two DNA sequences by Needleman-Wunsch and trace the alignment back."""

    def align(a, b, substitution, gap=-2):
        n, m = len(a), len(b)
        score = np.zeros((n + 1, m + 1), dtype=int)
        score[:, 0] = gap * np.arange(n + 1)
        score[0] = gap * np.arange(m + 1)
        for i in range(1, n + 1):
            for j in range(1, m + 1):
                match = score[i - 1, j - 1] + substitution[a[i - 1], b[j - 1]]
                score[i, j] = max(match, score[i - 1, j] + gap, score[i, j - 1] + gap)
        pairs = []
        i, j = n, m
        while i and j:
            if score[i, j] == score[i - 1, j] + gap:
                i -= 1
            elif score[i, j] == score[i, j - 1] + gap:
                j -= 1
            else:
                i, j = i - 1, j - 1
                pairs.append((i, j))
        return score[-1, -1], np.array(pairs[::-1])

    rng = np.random.default_rng(10)
    a = rng.integers(0, 4, 230, dtype=np.int8)
    b = np.delete(a, rng.choice(a.size, 20, replace=False))
    b[::9] = (b[::9] + 1) % 4
    return align, (a, b, 3 * np.eye(4, dtype=int) - 1)


def program_packet_checksums():
    """Compute table-driven CRC-32 checksums of packets and count their set bits."""

    def make_table(polynomial=0xEDB88320):
        table = np.zeros(256, dtype=np.uint32)
        for byte in range(256):
            c = byte
            for _ in range(8):
                c = (c >> 1) ^ polynomial if c & 1 else c >> 1
            table[byte] = c
        return table

    def popcount(v):
        v = v - ((v >> 1) & 0x55555555)
        v = (v & 0x33333333) + ((v >> 2) & 0x33333333)
        return (((v + (v >> 4)) & 0x0F0F0F0F) * 0x01010101) >> 24

    def checksums(packets, lengths):
        table = make_table()
        result = np.empty(len(packets), dtype=np.uint32)
        for i, (packet, length) in enumerate(zip(packets, lengths, strict=True)):
            crc = np.uint32(0xFFFFFFFF)
            for byte in packet[:length]:
                crc = table[(crc ^ byte) & 0xFF] ^ (crc >> 8)
            result[i] = ~crc
        return result, popcount(result)

    rng = np.random.default_rng(11)
    packets = rng.integers(0, 256, (600, 256), dtype=np.uint8)
    return checksums, (packets, rng.integers(40, 257, 600))


def program_shortest_paths():
    """Run Dijkstra's algorithm on a sparse road network with a binary heap."""

    def dijkstra(indptr, neighbors, weights, source):
        n = len(indptr) - 1
        dist = np.full(n, np.inf)
        parent = -np.ones(n, dtype=int)
        dist[source] = 0
        heap = [(0.0, source)]
        while heap:
            d, u = heapq.heappop(heap)
            if d > dist[u]:
                continue
            for edge in range(indptr[u], indptr[u + 1]):
                v = neighbors[edge]
                if d + weights[edge] < dist[v]:
                    dist[v] = d + weights[edge]
                    parent[v] = u
                    heapq.heappush(heap, (dist[v], v))
        return dist[np.isfinite(dist)], parent

    rng = np.random.default_rng(12)
    n = 10000
    indptr = np.concatenate([[0], rng.integers(2, 9, n).cumsum()])
    edges = indptr[-1]
    return dijkstra, (indptr, rng.integers(0, n, edges), rng.uniform(1, 10, edges), 0)


def program_spanning_tree():
    """Find a minimum spanning forest with Kruskal's algorithm and union-find."""

    def kruskal(n, edges, weights):
        parent = np.arange(n)
        size = np.ones(n, dtype=int)

        def find(x):
            while parent[x] != x:
                parent[x] = parent[parent[x]]
                x = parent[x]
            return x

        chosen = []
        for e in np.argsort(weights):
            u, v = edges[e]
            u, v = find(u), find(v)
            if u == v:
                continue
            if size[u] < size[v]:
                u, v = v, u
            parent[v] = u
            size[u] += size[v]
            chosen.append(e)
            if len(chosen) == n - 1:
                break
        return edges[chosen], weights[chosen].sum()

    rng = np.random.default_rng(13)
    return kruskal, (4000, rng.integers(0, 4000, (20000, 2)), rng.random(20000))
