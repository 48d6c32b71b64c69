#pragma once

#include <string>

#include "health/node.h"

// What the checks of a link say about its cable.
namespace ibmedic {

const CableView* cable_of(const Node& node, const SeenPort& seen);
LinkEnd other_end(LinkEnd end);

// Gives "the card's end" or "the far end".
std::string_view end_words(LinkEnd end);
// Gives " (NVIDIA MMS4X00, serial number MT2301)" for that end's module, or nothing.
std::string module_words(const CableView& cable, LinkEnd end);
// Whether both plugs are fixed to the cable, so that it can only be replaced as a whole.
bool is_one_piece(const CableView& cable);

// Gives "a week ago" or "3 days ago".
std::string days_ago_words(const CableEnd& end);

// Gives a sentence, with a space after it, on why the link last went down, or nothing.
std::string last_fall_words(const Node& node, const SeenPort& seen);

// An end that has given the evidence before, or a card that should, leaves the check unknown
// without it. Returns the reason then, and else nothing.
std::string gap_at(const SeenPort& seen, const CableView& cable, LinkEnd end, bool has_given);

}  // namespace ibmedic
