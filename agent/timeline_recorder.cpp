#include "agent/timeline_recorder.h"

namespace ibmedic {

void TimelineRecorder::record(Report& /*report*/, const History& /*history*/) {}

}  // namespace ibmedic
