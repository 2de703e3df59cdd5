; The Windows installer, for NSIS 3. windows.py runs it, and defines the names in capitals.
; It writes only to the user's own folders and registry, so it needs no administrator.

!ifdef NSIS_WIN32_MAKENSIS
  Target x86-unicode  ; NSIS for Windows comes with no other
!else
  Target amd64-unicode  ; which runs on a Wine that has no 32-bit half
!endif
!if ${FAST}
  SetCompress off
!else
  SetCompressor /SOLID lzma
!endif

!include FileFunc.nsh
!include LogicLib.nsh
!include MUI2.nsh
!include WinVer.nsh
!include x64.nsh
!include "${LISTS}"

!define ENTRY "Software\Microsoft\Windows\CurrentVersion\Uninstall\Earmark"
!define CLASSES "Software\Classes"
!define DOCUMENT "Earmark.Document"
!define SHORTCUT "$SMPROGRAMS\Earmark.lnk"
!define USUAL "$LOCALAPPDATA\Programs\Earmark"
!define DATA "$LOCALAPPDATA\earmark"  ; as in paths.py
!define IN_USE "Some files in $INSTDIR are in use. Restart Windows, and try again."
!define FAILED 2

Name Earmark
OutFile "${INSTALLER}"
RequestExecutionLevel user
ManifestDPIAware true
AllowSkipFiles off
ShowInstDetails nevershow
ShowUninstDetails nevershow
BrandingText "Earmark ${VERSION}"
InstallDir "${USUAL}"
InstallDirRegKey HKCU "${ENTRY}" InstallLocation
VIProductVersion "${NUMBERS}"
VIAddVersionKey ProductName Earmark
VIAddVersionKey FileDescription "Earmark Setup"
VIAddVersionKey FileVersion "${VERSION}"
VIAddVersionKey LegalCopyright "MIT licence"

!define MUI_ICON "${ICON}"
!define MUI_UNICON "${ICON}"
!define MUI_WELCOMEFINISHPAGE_BITMAP "${PANEL}"
!define MUI_WELCOMEPAGE_TITLE "Install Earmark ${VERSION}"
!define MUI_WELCOMEPAGE_TEXT "Earmark answers questions about your documents, on this computer \
  alone.$\n$\nIt is installed for you only, and needs no administrator. If you have it already, \
  your chats and models are kept.$\n$\nIts folder will be:$\n$INSTDIR"
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!define MUI_FINISHPAGE_TITLE "Earmark is installed"
!define MUI_FINISHPAGE_TEXT "It is in the Start menu, and under $\"Open with$\" for your documents."
!define MUI_FINISHPAGE_RUN "$INSTDIR\earmarkw.exe"
!define MUI_FINISHPAGE_RUN_TEXT "&Start Earmark"
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

!macro Refuse Reason
  MessageBox MB_OK|MB_ICONSTOP "${Reason}" /SD IDOK
  SetErrorLevel ${FAILED}
  Quit
!macroend

; Naming each of several thousand files would take longer than copying it.
!macro Say Step
  SetDetailsPrint textonly
  DetailPrint "${Step}"
  SetDetailsPrint none
!macroend

; A program that is running cannot be opened for writing.
!macro WaitUntilClosed Program
  ${DoWhile} ${FileExists} "$INSTDIR\${Program}"
    ClearErrors
    FileOpen $0 "$INSTDIR\${Program}" a
    ${IfNot} ${Errors}
      FileClose $0
      ${Break}
    ${EndIf}
    ${If} ${Cmd} `MessageBox MB_RETRYCANCEL|MB_ICONEXCLAMATION \
        "Earmark is running. Close it, and then press Retry." /SD IDCANCEL IDCANCEL`
      SetErrorLevel ${FAILED}
      Quit
    ${EndIf}
  ${Loop}
!macroend

; This only adds Earmark to the type's list. The program that opens it stays the same.
!macro Offer Suffix
  WriteRegStr HKCU "${CLASSES}\.${Suffix}\OpenWithProgids" "${DOCUMENT}" ""
!macroend

; The keys stay, since NSIS can take one that holds only values for empty.
!macro Withdraw Suffix
  DeleteRegValue HKCU "${CLASSES}\.${Suffix}\OpenWithProgids" "${DOCUMENT}"
!macroend

!macro RemoveFile Name
  Delete "$INSTDIR\${Name}"
!macroend

!macro RemoveFolder Name
  RMDir /r "$INSTDIR\${Name}"
!macroend

!macro TellExplorer
  System::Call "shell32::SHChangeNotify(i 0x08000000, i 0, p 0, p 0)"
!macroend

Function .onInit
  ${IfNot} ${RunningX64}
  ${OrIfNot} ${AtLeastBuild} 17763
    !insertmacro Refuse "Earmark needs 64-bit Windows 10, version 1809, or later."
  ${EndIf}
  ; /D= may name any folder, and what is in it may have the same names as Earmark's files.
  ${DirState} "$INSTDIR" $0
  ${If} $0 == 1
  ${AndIf} $INSTDIR != "${USUAL}"
    ${IfNot} ${FileExists} "$INSTDIR\uninstall.exe"
    ${OrIfNot} ${FileExists} "$INSTDIR\earmarkw.exe"
      !insertmacro Refuse "$INSTDIR holds other files. Choose a folder that is new or empty."
    ${EndIf}
  ${EndIf}
FunctionEnd

Section
  !insertmacro WaitUntilClosed earmarkw.exe
  !insertmacro WaitUntilClosed earmark.exe
  ; An older release's files must not be found beside this one's, and it knows them best.
  ${If} ${FileExists} "$INSTDIR\uninstall.exe"
    !insertmacro Say "Removing the earlier version"
    ExecWait '"$INSTDIR\uninstall.exe" /S _?=$INSTDIR'
    ${If} ${FileExists} "$INSTDIR\_internal"
      !insertmacro Refuse "${IN_USE}"
    ${EndIf}
  ${EndIf}

  !insertmacro Say "Copying Earmark's files"
  ; These two come first, so that an installation that is cut short can be repeated or removed.
  SetOutPath "$INSTDIR"
  FileOpen $0 "$INSTDIR\earmarkw.exe" w
  FileClose $0
  WriteUninstaller "$INSTDIR\uninstall.exe"
  File /r "${FILES}"

  SetOutPath "$PROFILE"  ; the folder that the shortcut starts in
  CreateShortcut "${SHORTCUT}" "$INSTDIR\earmarkw.exe"
  WriteRegStr HKCU "${CLASSES}\${DOCUMENT}" "" Document
  WriteRegStr HKCU "${CLASSES}\${DOCUMENT}\Application" ApplicationName Earmark
  WriteRegStr HKCU "${CLASSES}\${DOCUMENT}\DefaultIcon" "" "$INSTDIR\earmarkw.exe,0"
  WriteRegStr HKCU "${CLASSES}\${DOCUMENT}\shell\open\command" "" '"$INSTDIR\earmarkw.exe" "%1"'
  !insertmacro EachSuffix Offer
  !insertmacro TellExplorer

  WriteRegStr HKCU "${ENTRY}" DisplayName Earmark
  WriteRegStr HKCU "${ENTRY}" DisplayVersion "${VERSION}"
  WriteRegStr HKCU "${ENTRY}" DisplayIcon "$INSTDIR\earmarkw.exe"
  WriteRegStr HKCU "${ENTRY}" InstallLocation "$INSTDIR"
  WriteRegStr HKCU "${ENTRY}" UninstallString '"$INSTDIR\uninstall.exe"'
  WriteRegStr HKCU "${ENTRY}" QuietUninstallString '"$INSTDIR\uninstall.exe" /S'
  WriteRegDWORD HKCU "${ENTRY}" EstimatedSize ${KIB}
  WriteRegDWORD HKCU "${ENTRY}" NoModify 1
  WriteRegDWORD HKCU "${ENTRY}" NoRepair 1
SectionEnd

Section Uninstall
  !insertmacro WaitUntilClosed earmarkw.exe
  !insertmacro WaitUntilClosed earmark.exe
  !insertmacro Say "Removing Earmark's files"
  !insertmacro EachFolder RemoveFolder
  ${If} ${FileExists} "$INSTDIR\_internal"
    !insertmacro Refuse "${IN_USE}"
  ${EndIf}
  Delete "${SHORTCUT}"
  !insertmacro EachSuffix Withdraw
  DeleteRegKey HKCU "${CLASSES}\${DOCUMENT}"
  !insertmacro TellExplorer
  !insertmacro EachFile RemoveFile
  Delete "$INSTDIR\uninstall.exe"
  RMDir "$INSTDIR"  ; unless the user has put something there
  DeleteRegKey HKCU "${ENTRY}"

  ${If} ${FileExists} "${DATA}\*"
  ${AndIf} ${Cmd} `MessageBox MB_YESNO|MB_ICONQUESTION|MB_DEFBUTTON2 \
      "Also delete your chats, matters, reviews, settings and models?$\n$\nThey are in ${DATA}. \
      Deleting them cannot be undone. If you keep them, Earmark finds them when you install it \
      again.$\n$\nYour own documents are not touched either way." /SD IDNO IDYES`
    !insertmacro Say "Deleting your data"
    RMDir /r "${DATA}"
    ${If} ${FileExists} "${DATA}\*"
      !insertmacro Refuse "Some files in ${DATA} are in use, and were not deleted."
    ${EndIf}
  ${EndIf}
  !insertmacro Say "Earmark has been removed."
SectionEnd
