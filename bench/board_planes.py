"""A board model's input planes, square by square with python-chess. lib/text/board_planes.h lists them."""

import chess

UNITS = {chess.PAWN: 1, chess.KNIGHT: 3, chess.BISHOP: 3, chess.ROOK: 5, chess.QUEEN: 9, chess.KING: 0}
Squares = set[int]


def would_attack(board: chess.Board, piece: chess.Piece, square: int) -> Squares:
    """The squares that the piece would attack if it stood on the square."""
    changed = chess.BaseBoard(None)
    changed.occupied = board.occupied
    changed.set_piece_at(square, piece)
    return set(changed.attacks(square))


def attacking(board: chess.Board, piece: chess.Piece, victim: int) -> Squares:
    """The squares from which the piece would attack one of the other side's pieces of the kind `victim`."""
    victims = set(board.pieces(victim, not piece.color))
    return {square for square in chess.SQUARES if would_attack(board, piece, square) & victims}


def x_rays(board: chess.Board, us: bool, line: int) -> list[tuple[int, int]]:
    """Each square that a slider sees through exactly one piece, and that piece's square."""
    return [
        (square, blockers.pop())
        for slider in board.pieces(line, us) | board.pieces(chess.QUEEN, us)
        for square in would_attack(chess.Board(None), chess.Piece(line, us), slider)
        if len(blockers := chess.SquareSet(chess.between(slider, square) & board.occupied)) == 1
    ]


def is_target(board: chess.Board, us: bool, square: int) -> bool:
    victim, attackers = board.piece_at(square), [board.piece_type_at(s) for s in board.attackers(us, square)]
    if not attackers or not victim or victim.color == us or victim.piece_type == chess.KING:
        return False
    cheaper = any(
        kind and kind != chess.KING and UNITS[kind] < UNITS[victim.piece_type] for kind in attackers
    )
    return cheaper or not board.attackers(not us, square)


def is_passed(board: chess.Board, us: bool, pawn: int) -> bool:
    return not any(
        abs(other % 8 - pawn % 8) <= 1 and (other // 8 - pawn // 8) * (1 if us else -1) > 0
        for other in board.pieces(chess.PAWN, not us)
    )


def side_planes(board: chess.Board, us: bool) -> list[Squares]:
    attacks = {
        k: {s for start in board.pieces(k, us) for s in board.attacks(start)} for k in chess.PIECE_TYPES
    }
    rays = [x_rays(board, us, line) for line in (chess.BISHOP, chess.ROOK)]
    officers = (chess.KNIGHT, chess.BISHOP, chess.ROOK)
    checks = {kind: attacking(board, chess.Piece(kind, us), chess.KING) for kind in (chess.PAWN, *officers)}
    checks_in_reach = (checks[chess.BISHOP] | checks[chess.ROOK]) & attacks[chess.QUEEN]
    checks_in_reach |= {square for kind in officers for square in checks[kind] & attacks[kind]}
    return [
        *attacks.values(),
        {square for square in chess.SQUARES if len(board.attackers(us, square)) > 1},
        *({square for square, _ in line} for line in rays),
        {blocker for line in rays for square, blocker in line if square == board.king(not us)},
        *checks.values(),
        *(attacking(board, chess.Piece(kind, us), chess.QUEEN) for kind in officers),
        attacking(board, chess.Piece(chess.KNIGHT, us), chess.ROOK),
        attacking(board, chess.Piece(chess.KING, us), chess.KING),
        {square for square in checks_in_reach if board.color_at(square) != us},
        {square for square in chess.SQUARES if is_target(board, us, square)},
        {pawn for pawn in board.pieces(chess.PAWN, us) if is_passed(board, us, pawn)},
    ]


def planes(board: chess.Board) -> list[list[float]]:
    """(64, 48), from the side to move."""
    seen = board if board.turn == chess.WHITE else board.mirror()
    pieces = seen.piece_map().values()
    lead = sum(UNITS[piece.piece_type] * (1 if piece.color else -1) for piece in pieces)
    pawns = sum(piece.piece_type == chess.PAWN for piece in pieces)
    everywhere = [
        max(-12, min(lead, 12)) / 4,
        (len(pieces) - pawns - 2) / 8,
        pawns / 8,
        float(seen.is_check()),
    ]
    sets = side_planes(seen, chess.WHITE) + side_planes(seen, chess.BLACK)
    return [[float(square in squares) for squares in sets] + everywhere for square in chess.SQUARES]
