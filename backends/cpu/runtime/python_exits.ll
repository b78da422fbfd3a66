; What a run that has failed needs of Python.

declare void @PyErr_NormalizeException(ptr, ptr, ptr)
declare i32 @PyException_SetTraceback(ptr, ptr)

; A new reference to the pending exception, which is cleared, or else to False.
define ptr @sw_take_exception() cold {
entry:
  %type_at = alloca ptr
  %value_at = alloca ptr
  %traceback_at = alloca ptr
  call void @PyErr_Fetch(ptr %type_at, ptr %value_at, ptr %traceback_at)
  call void @PyErr_NormalizeException(ptr %type_at, ptr %value_at, ptr %traceback_at)
  %type = load ptr, ptr %type_at
  %value = load ptr, ptr %value_at
  %traceback = load ptr, ptr %traceback_at
  %is_clear = icmp eq ptr %type, null
  br i1 %is_clear, label %none, label %found
none:
  call void @Py_IncRef(ptr @_Py_FalseStruct)
  ret ptr @_Py_FalseStruct
found:
  %has_frames = icmp ne ptr %traceback, null
  br i1 %has_frames, label %attach, label %done
attach:
  call i32 @PyException_SetTraceback(ptr %value, ptr %traceback)
  br label %done
done:
  call void @Py_DecRef(ptr %type)
  call void @Py_DecRef(ptr %traceback)
  ret ptr %value
}
