<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-protolab">
    <comment>ProtoLab project</comment>
    <sub-class-of type="application/zip"/>
    <icon name="protolab"/>
    <glob pattern="*.protolab"/>
  </mime-type>
</mime-info>
