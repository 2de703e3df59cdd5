; Inno Setup 6.3 or later. windows.py runs it, and defines Version, Bundle, Icon, Types and Packing.

[Setup]
AppId=Earmark
AppName=Earmark
AppVersion={#Version}
DefaultDirName={autopf}\Earmark
DisableProgramGroupPage=yes
PrivilegesRequired=lowest
PrivilegesRequiredOverridesAllowed=dialog commandline
ArchitecturesAllowed=x64compatible
ArchitecturesInstallIn64BitMode=x64compatible
MinVersion=10.0
ChangesAssociations=yes
Compression={#Packing}
SolidCompression=yes
SetupIconFile={#Icon}
UninstallDisplayIcon={app}\earmarkw.exe
WizardStyle=modern

[Tasks]
Name: desktop; Description: "{cm:CreateDesktopIcon}"; Flags: unchecked

[InstallDelete]
; An older release's libraries must not be found beside this one's.
Type: filesandordirs; Name: "{app}\_internal"

[Files]
Source: "{#Bundle}\*"; DestDir: "{app}"; Flags: ignoreversion recursesubdirs

[Icons]
Name: "{autoprograms}\Earmark"; Filename: "{app}\earmarkw.exe"
Name: "{autodesktop}\Earmark"; Filename: "{app}\earmarkw.exe"; Tasks: desktop

[Registry]
Root: HKA; Subkey: "Software\Classes\Earmark.Document"; ValueType: string; ValueData: "Document"; Flags: uninsdeletekey
Root: HKA; Subkey: "Software\Classes\Earmark.Document\Application"; ValueType: string; ValueName: "ApplicationName"; ValueData: "Earmark"
Root: HKA; Subkey: "Software\Classes\Earmark.Document\shell\open\command"; ValueType: string; ValueData: """{app}\earmarkw.exe"" ""%1"""
#include Types

[Run]
Filename: "{app}\earmarkw.exe"; Description: "{cm:LaunchProgram,Earmark}"; Flags: nowait postinstall skipifsilent
