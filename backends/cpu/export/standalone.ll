; What takes the place of Python in an exported kernel: there is no GIL, signal or tracemalloc.

define ptr @PyEval_SaveThread() {
  ret ptr null
}

define void @PyEval_RestoreThread(ptr %state) {
  ret void
}

define i32 @PyErr_CheckSignals() {
  ret i32 0
}

define i32 @PyTraceMalloc_Track(i32 %domain, ptr %data, i64 %size) {
  ret i32 0
}

define i32 @PyTraceMalloc_Untrack(i32 %domain, ptr %data) {
  ret i32 0
}
